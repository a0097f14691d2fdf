import { pino } from 'pino'
import type { Logger } from '../../shared/base/logger.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'

export type LogLevel = EdgeSettings['logLevel']

/** JSON lines on standard error, in the shape that the edge writes too. */
export function tierLogger(level: LogLevel, base: { tier: string; region?: string }): Logger {
  const formatters = { level: (label: string) => ({ level: label }) }
  return pino({ level, base, formatters, serializers: { error: pino.stdSerializers.err } }, process.stderr)
}
