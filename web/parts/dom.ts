import type { Span } from '../../shared/wire/search.ts'
import { markedPieces } from './text.ts'

export type Child = Node | string | false | undefined

/** Strings become text nodes. Nothing here ever parses markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children.filter((child) => child !== false && child !== undefined))
  return made
}

export function button(properties: Partial<HTMLButtonElement>, ...children: Child[]): HTMLButtonElement {
  return element('button', { type: 'button', ...properties }, ...children)
}

/** Opens beside the page, which keeps the conversation, and tells the other site nothing. */
export function outboundLink(
  properties: Partial<HTMLAnchorElement>,
  ...children: Child[]
): HTMLAnchorElement {
  return element('a', { target: '_blank', rel: 'noopener noreferrer', ...properties }, ...children)
}

export function withMarks(text: string, spans: readonly Span[]): Child[] {
  return markedPieces(text, spans).map((piece) =>
    piece.isMarked ? element('mark', {}, piece.text) : piece.text,
  )
}

/** Enter, Escape and the arrows belong to an input method while it composes. Safari says so only by the code. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229
}

export function isTyping(event: Event): boolean {
  const [target] = event.composedPath()
  return (
    target instanceof HTMLElement && (target.isContentEditable || target.matches('input, textarea, select'))
  )
}

/** Undefined where the browser refuses storage, as it does with cookies blocked. */
export function recall<Value>(storage: 'localStorage' | 'sessionStorage', key: string): Value | undefined {
  try {
    return JSON.parse(window[storage].getItem(key) ?? 'null') ?? undefined
  } catch {
    return undefined
  }
}

/** False if the browser refuses, or has no room. */
export function remember(storage: 'localStorage' | 'sessionStorage', key: string, value: unknown): boolean {
  try {
    window[storage].removeItem(key)
    if (value !== undefined) window[storage].setItem(key, JSON.stringify(value))
    return true
  } catch {
    return false
  }
}
