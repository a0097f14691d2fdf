import { JetStreamApiError, JetStreamError } from '@nats-io/jetstream'
import { ClosedConnectionError, RequestError, TimeoutError } from '@nats-io/nats-core'

const BROKER_ERRORS = [JetStreamApiError, JetStreamError, ClosedConnectionError, RequestError, TimeoutError]

export function isBrokerError(error: unknown): boolean {
  if (!(error instanceof Error)) return false
  return error.name === 'JetStreamNotEnabled' || BROKER_ERRORS.some((kind) => error instanceof kind)
}
