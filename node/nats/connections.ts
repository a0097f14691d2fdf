import { connect, type NatsConnection } from '@nats-io/transport-node'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { inboxPrefix } from '../../shared/settings/replica.ts'
import { PUBLISHER_USER } from './users.ts'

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
