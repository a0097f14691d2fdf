import { messageOf } from '../../shared/base/errors.ts'
import type { SearchMode, SearchRequest } from '../../shared/wire/search.ts'
import { byId } from './dom.ts'

const RERANK: Record<string, SearchRequest['rerank']> = { on: true, off: false, full: 'full' }

const typed = (id: string): string => byId(id, HTMLInputElement).value.trim()
const chosen = (id: string): string => byId(id, HTMLSelectElement).value

function filterOf(text: string): SearchRequest['filter'] {
  try {
    return text === '' ? undefined : JSON.parse(text)
  } catch (cause) {
    throw new Error(`The filter is not JSON: ${messageOf(cause)}`, { cause })
  }
}

function budgetOf(text: string): number | undefined {
  if (/^\d*$/.test(text)) return text === '' ? undefined : Number(text)
  throw new Error('The budget must be a whole number of milliseconds.')
}

/** What the form says. The edge judges the values, so that the page shows its real errors. */
export function readRequest(): SearchRequest {
  return {
    query: typed('query'),
    mode: chosen('mode') as SearchMode,
    rerank: RERANK[chosen('rerank')],
    budgetMs: budgetOf(typed('budget')),
    cache: chosen('cache') === 'on',
    filter: filterOf(typed('filter')),
  }
}
