/** What of a page its readers are not meant to take in: text that is hidden, or struck out. */

import type { Attributes } from './html-events.ts'

const HIDING_STYLE = /display\s*:\s*none|visibility\s*:\s*hidden/i
const STRIKING_STYLE = /text-decoration[\w-]*\s*:[^;]{0,80}line-through/i
/** Those of the common CSS frameworks, whose style sheets are in other files. */
const HIDING_CLASS = /(?:^|\s)(?:hidden|d-none|is-hidden)(?:\s|$)/
const SHOWING_CLASS = /(?:^|\s)(?:\w+:(?:block|flex|grid|inline|table)|d-\w\w-(?!none))/
const STRIKING_CLASS = /(?:^|\s)(?:text-decoration-)?(?:line-through|strikethrough)(?:\s|$)/

const PANEL_CLASS =
  /accordion|collaps|\btab-?(?:pane|content)|(?:^|\s)(?:faq[-_]*(?:a|answer|body|content|panel|text)|answer)(?:\s|$)/i
const OPENER_CLASS = /accordion|collaps|\bfaq|\bquestion/i
const OPENER_TARGET = /\b(?:aria-controls|data-(?:bs-)?target)\s*=\s*["']?#?([^"'<>]{1,200})/gi

export function isStruck(tag: string, attributes: Attributes): boolean {
  if (tag === 'del' || tag === 's' || tag === 'strike') return true
  return STRIKING_STYLE.test(attributes.style ?? '') || STRIKING_CLASS.test(attributes.class ?? '')
}

/** A whole page is hidden only until it has loaded. */
export function mayBeHidden(tag: string, { role, hidden, class: classes = '' }: Attributes): boolean {
  if (tag === 'html' || tag === 'body' || tag === 'main') return false
  return role !== 'tabpanel' && hidden !== 'until-found' && !PANEL_CLASS.test(classes)
}

export function isHidden(tag: string, attributes: Attributes): boolean {
  const { hidden, style = '', class: classes = '' } = attributes
  const hides =
    hidden !== undefined ||
    HIDING_STYLE.test(style) ||
    (HIDING_CLASS.test(classes) && !SHOWING_CLASS.test(classes))
  return hides && mayBeHidden(tag, attributes)
}

/** A button that opens whatever follows it. */
export function isOpener(attributes: Attributes): boolean {
  return attributes['aria-expanded'] !== undefined || OPENER_CLASS.test(attributes.class ?? '')
}

/** The ids of the elements that some button opens. */
export function openedIds(html: string): Set<string> {
  return new Set(Array.from(html.matchAll(OPENER_TARGET), ([, ids]) => ids.split(' ')).flat())
}
