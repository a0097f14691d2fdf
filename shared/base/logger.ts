type Log = (fields: Record<string, unknown>, message: string) => void

/** The part of pino that the tiers use. Neither fields nor messages may hold query or document text. */
export interface Logger {
  debug: Log
  info: Log
  warn: Log
  error: Log
}

export const SILENT_LOGGER: Logger = { debug() {}, info() {}, warn() {}, error() {} }
