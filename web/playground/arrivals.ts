import { hasCode, messageOf } from '../../shared/base/errors.ts'
import { element } from '../parts/dom.ts'
import type { Connection } from './connection.ts'
import { duration } from './dom.ts'

export interface Write {
  writeToken: string
  /** When Save was pressed, by `performance.now()`. */
  startedAtMs: number
  /** The regions that may hold the document. Absent for a delete. */
  regions: Promise<readonly string[]> | undefined
}

type Outcome = [state: 'done' | 'absent' | 'failed', text: string]

const ABSENT: Outcome = ['absent', 'not allowed in this region']

export function arrivalRow(place: string, [state, text]: Outcome | ['waiting', string]): HTMLLIElement {
  return element('li', { className: state }, element('strong', {}, place), ' ', element('span', {}, text))
}

/** An edge answers a search that carries a write token only once it has applied that write. */
async function outcomeAt(connection: Connection, region: string, write: Write): Promise<Outcome> {
  try {
    await connection
      .client(region)
      .search({ query: 'arrived', mode: 'keyword', topK: 1, writeToken: write.writeToken })
    const tookMs = performance.now() - write.startedAtMs
    if (write.regions === undefined) return ['done', `gone after ${duration(tookMs)}`]
    return (await write.regions).includes(region) ? ['done', `searchable after ${duration(tookMs)}`] : ABSENT
  } catch (error) {
    return hasCode(error, 'wrong_region') ? ABSENT : ['failed', messageOf(error)]
  }
}

/** Adds a row to `list` for each region, and fills it in when the write gets there. */
export function watchArrivals(list: HTMLElement, connection: Connection, write: Write): void {
  for (const region of connection.regions) {
    const row = list.appendChild(arrivalRow(region, ['waiting', 'on its way']))
    void outcomeAt(connection, region, write).then((outcome) => row.replaceWith(arrivalRow(region, outcome)))
  }
}
