import { SingleBar } from 'cli-progress'

export interface Progress {
  update(done: number, total?: number): void
  stop(): void
}

/** A bar with the time left, on standard error. Without a terminal it prints a line every few seconds. */
export function startProgress(label: string, total: number, unit: string): Progress {
  const bar = new SingleBar({
    stream: process.stderr,
    format: '{label} [{bar}] {percentage}% · {value}/{total} {unit} · {eta_formatted} left',
    barsize: 24,
    etaBuffer: 100,
    noTTYOutput: true,
    notTTYSchedule: 5000,
    gracefulExit: false,
    linewrap: true,
    formatTime: (seconds) => {
      // Until it has an estimate, the library passes a string.
      if (typeof seconds !== 'number') return '…'
      return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`
    },
  })
  bar.start(total, 0, { label, unit })
  return {
    update(done, newTotal) {
      if (newTotal !== undefined) bar.setTotal(newTotal)
      bar.update(done)
    },
    stop: () => bar.stop(),
  }
}
