import type { Filter } from '../../shared/wire/filter.ts'
import type { Say } from './strings.ts'

/** What the element gives its two views. They are bundled apart, so this is all that they share. */
export interface Host {
  say: Say
  /** Resolves only to a successful response. */
  post(path: string, body: object, signal?: AbortSignal): Promise<Response>
  /** The element's own, and the chosen facets. */
  filter(): Filter | undefined
  /** Undefined for what is no web address. */
  linkTo(url: string | undefined): string | undefined
  problemText(error: unknown): string
  addStyles(css: string): void
}
