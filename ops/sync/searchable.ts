import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { BUDGET_MS_MAX } from '../../shared/wire/search.ts'

const RETRIES = 10

export interface SearchableOptions {
  /** Each edge's URL, by region. */
  edges: Record<string, string>
  /** With the scope `query`. */
  token: string | (() => Promise<string>)
  writeToken: string
  signal?: AbortSignal
}

/** Resolves when every edge reflects the write. */
export async function waitUntilSearchable({
  edges,
  token,
  writeToken,
  signal,
}: SearchableOptions): Promise<void> {
  const probe = {
    query: 'ready',
    mode: 'keyword',
    topK: 1,
    cache: false,
    writeToken,
    budgetMs: BUDGET_MS_MAX,
  } as const
  const waits = Object.entries(edges).map(async ([region, edgeUrl]) => {
    try {
      await new NearsideClient({ edgeUrl, token, retries: RETRIES }).search(probe, { signal })
    } catch (error) {
      // The tenant keeps nothing in that region; or the token may only write, and so cannot check.
      if (hasCode(error, 'wrong_region', 'forbidden')) return
      if (!(error instanceof NearsideError)) throw error
      const detail = `The documents are stored, but the edge "${region}" does not show them yet. ${error.message}`
      throw new NearsideError(error.code, detail, { cause: error })
    }
  })
  await Promise.all(waits)
}
