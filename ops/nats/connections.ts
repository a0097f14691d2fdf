import { connect, type NatsConnection } from '@nats-io/transport-node'
import type { CoreConnections } from '../../ingest/stores/core.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { inboxPrefix } from '../../shared/settings/replica.ts'
import { INGEST_USER, PUBLISHER_USER, regionalIngestUser } from './accounts.ts'

export interface NatsAccess {
  servers: readonly string[]
  passwordOf(user: string): string
}

/** The first attempt must succeed, so that a wrong address or password is reported. Later breaks are waited out. */
export function connectAs({ servers, passwordOf }: NatsAccess, user: string): Promise<NatsConnection> {
  return connect({
    servers: [...servers],
    // The client ignores the scheme, and would send the password in the clear to a server without TLS.
    tls: servers.some((server) => server.startsWith('tls:')) ? {} : undefined,
    user,
    pass: passwordOf(user),
    // Pipelines keep every client's default.
    inboxPrefix: user === PUBLISHER_USER ? undefined : inboxPrefix(user),
    // The addresses that nodes give for each other may not be the ones that lead there from here.
    ignoreClusterUpdates: true,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    pingInterval: 5000,
    // Capturing a stack for each request costs more than the request.
    noAsyncTraces: true,
  }).catch((cause) => {
    const detail = `NATS at ${servers.join(', ')} did not let "${user}" in: ${messageOf(cause)}.`
    throw new NearsideError('unavailable', detail, { cause })
  })
}

export async function connectIngest(
  access: NatsAccess,
  regions: readonly string[],
): Promise<CoreConnections> {
  const connections: CoreConnections = { core: await connectAs(access, INGEST_USER), regions: {} }
  try {
    for (const region of regions)
      connections.regions[region] = await connectAs(access, regionalIngestUser(region))
    return connections
  } catch (error) {
    await closeAll(connections)
    throw error
  }
}

export async function closeAll({ core, regions }: CoreConnections): Promise<void> {
  await Promise.all([core, ...Object.values(regions)].map((connection) => connection.close()))
}
