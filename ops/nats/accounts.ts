/** Who may connect to NATS, and what each may do. */

import { DEBEZIUM_SUBJECTS } from '../../ingest/debezium/subjects.ts'
import { INGEST_USER, PUBLISHER_USER, regionalIngestUser } from '../../node/nats/users.ts'
import { edgeUser, inboxPrefix } from '../../shared/settings/replica.ts'
import { edgeReportSubject } from '../../shared/wire/edge-report.ts'
import { regionStreams } from '../../shared/wire/subjects.ts'

export interface NatsUser {
  user: string
  /** Without these, everything in the user's account is allowed. */
  permissions?: { publish: string[]; subscribe: string[] }
  /** Only edges may use the WebSocket listener, which faces the internet and any page in a browser. */
  websocket: boolean
}

function edgeOf(region: string): NatsUser {
  const user = edgeUser(region)
  const publish = Object.values(regionStreams(region)).flatMap((stream) => [
    `$JS.API.STREAM.MSG.GET.${stream}`,
    `$JS.API.CONSUMER.CREATE.${stream}.>`,
    ...['INFO', 'MSG.NEXT', 'DELETE'].map((verb) => `$JS.API.CONSUMER.${verb}.${stream}.*`),
  ])
  publish.push(edgeReportSubject(region, '*'))
  return { user, permissions: { publish, subscribe: [`${inboxPrefix(user)}.>`] }, websocket: true }
}

/**
 * Each region is an account of its own. Permissions alone would not confine an edge, since the
 * server delivers wherever a consumer or a reply subject says, and checks neither.
 */
export function natsAccounts(regions: readonly string[]): Record<string, NatsUser[]> {
  const publisher = {
    publish: ['nearside.changes.*', ...DEBEZIUM_SUBJECTS, '$JS.API.INFO'],
    subscribe: ['_INBOX.>'],
  }
  const core: NatsUser[] = [
    { user: INGEST_USER, websocket: false },
    { user: PUBLISHER_USER, permissions: publisher, websocket: false },
  ]
  const regional = regions.map((region): [string, NatsUser[]] => [
    `REGION_${region}`,
    [{ user: regionalIngestUser(region), websocket: false }, edgeOf(region)],
  ])
  return { CORE: core, ...Object.fromEntries(regional) }
}
