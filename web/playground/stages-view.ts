import type { Degradation, Metrics } from '../../shared/wire/search.ts'
import { element } from '../parts/dom.ts'
import { byId, duration } from './dom.ts'
import { type Bar, layOutStages } from './waterfall.ts'

/** As the browser saw the request, the network included. */
export interface Timing {
  roundTripMs: number
  firstTextMs?: number
  /** Whether an LLM went on writing after its first token. */
  generated?: boolean
}

function barRow({ stage, startMs, ms, nested }: Bar, spanMs: number): HTMLElement {
  const bar = element('span', { className: 'bar', hidden: ms === null })
  bar.style.setProperty('--start', `${(100 * startMs) / spanMs}%`)
  bar.style.setProperty('--length', `${(100 * (ms ?? 0)) / spanMs}%`)
  const name = stage.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`)
  return element(
    'tr',
    { className: nested ? 'nested' : '' },
    element('th', { scope: 'row' }, name),
    element('td', { className: 'track' }, bar),
    element('td', {}, ms === null ? '–' : duration(ms)),
  )
}

function degradedItem({ stage, reason, detail }: Degradation): HTMLElement {
  return element(
    'li',
    {},
    element('strong', {}, `${stage}: ${reason.replaceAll('_', ' ')}`),
    detail && ` ${detail}`,
  )
}

function factsOf(metrics: Metrics, { firstTextMs }: Timing): [string, string | undefined][] {
  const { edgeNodeId, region, path, cold, reused, stalenessMs, requestId } = metrics
  return [
    ['First words', firstTextMs === undefined ? undefined : duration(firstTextMs)],
    ['Region', `${region} (${edgeNodeId})`],
    ['Path', cold ? `${path}, cold start` : path],
    ['Reused', reused],
    ['Staleness', stalenessMs === null ? undefined : duration(stalenessMs)],
    ['Request', requestId],
  ]
}

/** The waterfall of a request's stages, and what was degraded. */
export class StagesView {
  readonly #card = byId('stages-card', HTMLElement)
  readonly #table = byId('waterfall', HTMLTableElement)
  readonly #rows = byId('stages', HTMLElement)
  readonly #total = byId('total', HTMLElement)
  readonly #note = byId('stages-note', HTMLElement)
  readonly #degraded = byId('degraded', HTMLElement)
  readonly #facts = byId('facts', HTMLElement)
  readonly #introduction = this.#note.textContent

  /** Dims the card. Emptying it would make the editor below it jump at each save. */
  markOld(): void {
    this.#card.classList.toggle('old', !this.#table.hidden)
  }

  clear(): void {
    this.#card.classList.remove('old')
    for (const part of [this.#rows, this.#total, this.#degraded, this.#facts]) part.replaceChildren()
    this.#table.hidden = true
    this.#note.textContent = this.#introduction
  }

  show(metrics: Metrics, timing: Timing): void {
    const bars = layOutStages(metrics, timing.generated ? 'generation' : 'other')
    const spanMs = Math.max(1, ...bars.map(({ startMs, ms }) => startMs + (ms ?? 0)))
    this.#rows.replaceChildren(...bars.map((bar) => barRow(bar, spanMs)))
    this.#table.hidden = false
    this.#card.classList.remove('old')
    this.#total.textContent = `${duration(timing.roundTripMs)} round trip`
    this.#note.textContent = bars.some(({ ms }) => ms === null)
      ? 'The edge’s clock stands still while it computes, so it cannot time these stages.'
      : ''
    const degraded = metrics.degraded.map(degradedItem)
    if (degraded.length === 0) degraded.push(element('li', { className: 'whole' }, 'Nothing was degraded'))
    this.#degraded.replaceChildren(...degraded)
    this.#facts.replaceChildren(
      ...factsOf(metrics, timing).flatMap(([name, value]) =>
        value === undefined ? [] : [element('dt', {}, name), element('dd', {}, value)],
      ),
    )
  }
}
