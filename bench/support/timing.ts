export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1]
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAtMs = performance.now()
  await work()
  return performance.now() - startedAtMs
}

/** Each contender's median time. They take turns, after some untimed rounds in which V8 optimizes. */
export async function race(
  contenders: (() => Promise<unknown>)[],
  rounds: number,
  warmUps = 3,
): Promise<number[]> {
  const times = contenders.map((): number[] => [])
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const [index, contender] of contenders.entries()) times[index].push(await timeMs(contender))
  }
  return times.map((all) => median(all.slice(warmUps)))
}

export function printRow(...cells: (string | number)[]): void {
  console.log(`| ${cells.join(' | ')} |`)
}
