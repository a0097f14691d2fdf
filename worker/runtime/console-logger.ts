import type { Logger } from '../../shared/base/logger.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const

function withErrors(_key: string, value: unknown): unknown {
  if (!(value instanceof Error)) return value
  return { type: value.name, message: value.message, stack: value.stack, cause: value.cause }
}

/** One JSON object a line, which both workerd and Workers Logs pass on whole. */
export function consoleLogger(threshold: EdgeSettings['logLevel']): Logger {
  const at = (level: keyof Logger): Logger['info'] => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(threshold)) return () => {}
    return (fields, msg) =>
      console[level](JSON.stringify({ level, time: Date.now(), tier: 'edge', ...fields, msg }, withErrors))
  }
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') }
}
