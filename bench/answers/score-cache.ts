import { createHash } from 'node:crypto'
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs'
import type { PreparedModel } from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import type { CrossEncoder, PairScore } from '../../shared/model/model.ts'

function readScores(file: string): Map<string, PairScore> {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []
  // A run that was interrupted may have left half a line.
  return new Map(lines.filter((line) => line.endsWith('}]')).map((line) => JSON.parse(line)))
}

/** The same scores, each pair computed once for each user. For measuring quality, never time. */
export function withScoreCache(model: CrossEncoder, { identity, runtime }: PreparedModel): CrossEncoder {
  mkdirSync(userCachePath('scores'), { recursive: true })
  const file = userCachePath('scores', `${identity.fingerprint}-${runtime}.jsonl`)
  const scores = readScores(file)

  async function scoreOne(query: string, passage: string): Promise<PairScore> {
    const key = createHash('md5').update(`${query}\0${passage}`).digest('base64')
    const known = scores.get(key)
    if (known !== undefined) return known
    const [score] = await model.score(query, [passage])
    scores.set(key, score)
    appendFileSync(file, `\n${JSON.stringify([key, score])}\n`)
    return score
  }
  return { ...model, score: (query, passages) => Promise.all(passages.map((one) => scoreOne(query, one))) }
}
