import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { JudgedQuery } from './collection.ts'
import type { Trial } from './trial.ts'

/** Writes `NAME.trec` for trec_eval. That tool sorts by score and breaks ties its own way, so scores follow rank. */
export async function writeRunFile(
  folder: string,
  name: string,
  queries: readonly JudgedQuery[],
  trials: readonly Trial[],
): Promise<void> {
  const lines = trials.flatMap(({ ranking }, index) =>
    ranking.map(
      (id, rank) => `${queries[index].id}\tQ0\t${id}\t${rank + 1}\t${ranking.length - rank}\t${name}\n`,
    ),
  )
  await writeFile(join(folder, `${name}.trec`), lines.join(''))
}
