/** Each is replaced by an attribute: `noResults` by `text-no-results`. */
const ENGLISH = {
  button: 'Search',
  placeholder: 'Search or ask a question',
  close: 'Close',
  results: 'Results',
  resultCount: 'Results: {count}',
  noResults: 'Nothing was found for “{query}”.',
  corrected: 'Showing results for “{query}”',
  start: 'Type to search.',
  recent: 'Recent searches',
  clearRecent: 'Clear recent searches',
  page: 'page {page}',
  keys: '↑ ↓ to choose, ↵ to open',
  rateLimited: 'Too many requests. Try again in {seconds} s.',
  offline: 'Search cannot be reached. Check your connection.',
  unauthorized: 'Sign in again to search.',
  failed: 'Something went wrong.',
  ask: 'Ask AI',
  back: 'Back to search',
  followUp: 'Ask a follow-up',
  send: 'Ask',
  stop: 'Stop',
  stopped: 'Stopped.',
  quoted: 'Quoted from the documents.',
  cut: 'The answer was cut at its limit.',
  retry: 'Try again',
  newConversation: 'New conversation',
  conversation: 'Conversation',
  waiting: 'Reading the documents…',
  noAnswer: 'The documents do not seem to answer this.',
  sources: 'Sources',
  source: 'Source {number}',
  copy: 'Copy',
  copied: 'Copied',
  helpful: 'Helpful',
  unhelpful: 'Not helpful',
  comment: 'What was wrong?',
  sendComment: 'Send',
  thanks: 'Thank you.',
}

export type StringName = keyof typeof ENGLISH

export type Say = (name: StringName, values?: Record<string, string | number>) => string

const attributeOf = (name: string): string => `text-${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`

export const STRING_ATTRIBUTES: string[] = Object.keys(ENGLISH).map(attributeOf)

export function stringsOf(host: Element): Say {
  return (name, values = {}) => {
    const own =
      host.getAttribute(attributeOf(name)) ?? (name === 'placeholder' ? host.getAttribute(name) : null)
    return (own ?? ENGLISH[name]).replace(/\{(\w+)\}/g, (whole, key) => String(values[key] ?? whole))
  }
}

/** For a visitor. The edge's own words, which are for the site's owner, go to the console. */
export function problemText(error: unknown, say: Say): string {
  const { code, cause, retryAfterMs } = Object(error)
  // A proxy's refusal has no code of ours, only the wait.
  if (code === 'rate_limited' || code === 'overloaded' || (code === 'upstream_failed' && retryAfterMs))
    return say('rateLimited', { seconds: Math.ceil((retryAfterMs ?? 1000) / 1000) })
  console.warn('nearside-search:', error)
  if (code === 'unauthorized' || code === 'forbidden') return say('unauthorized')
  return say(code === 'unavailable' && cause ? 'offline' : 'failed')
}
