import { constants, getPriority, setPriority } from 'node:os'

/** Ten steps of niceness leave a thread about a tenth of a core that something else wants. */
const BACKGROUND_NICENESS = 10

/** Lowers the caller's priority. Only Linux has one for each thread; elsewhere the whole process would slow. */
export function yieldCores(who: 'thread' | 'process'): void {
  if (who === 'thread' && process.platform !== 'linux') return
  setPriority(Math.min(getPriority() + BACKGROUND_NICENESS, constants.priority.PRIORITY_LOW))
}
