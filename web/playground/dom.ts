import { assert, messageOf, NearsideError } from '../../shared/base/errors.ts'
import { element } from '../parts/dom.ts'

export function byId<Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id)
  assert(found instanceof kind, `the page has a ${kind.name} #${id}`)
  return found
}

export function showProblem(place: HTMLElement, error: unknown): void {
  const known = error instanceof NearsideError ? error : undefined
  const code = known ? [element('code', {}, known.code), ' '] : []
  const wait =
    known?.retryAfterMs === undefined ? '' : ` Try again in ${Math.ceil(known.retryAfterMs / 1000)} s.`
  place.replaceChildren(...code, messageOf(error) + wait)
  place.hidden = false
}

export function duration(ms: number): string {
  if (ms >= 1000) return `${(ms / 1000).toFixed(2)} s`
  return ms < 1 ? '<1 ms' : `${Math.round(ms)} ms`
}
