import { assert, messageOf, NearsideError } from '../../shared/base/errors.ts'

type Child = Node | string | false | undefined

export function byId<Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id)
  assert(found instanceof kind, `the page has a ${kind.name} #${id}`)
  return found
}

/** Strings become text nodes. Nothing in the page parses markup, and its security policy forbids that. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children.filter((child) => child !== false && child !== undefined))
  return made
}

export function showProblem(place: HTMLElement, error: unknown): void {
  const code = error instanceof NearsideError ? [element('code', {}, error.code), ' '] : []
  place.replaceChildren(...code, messageOf(error))
  place.hidden = false
}
