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
  failed: 'Something went wrong. Try again.',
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

export function stringsOf(host: Element): Say {
  return (name, values = {}) => {
    const attribute = `text-${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`
    const own = host.getAttribute(attribute) ?? (name === 'placeholder' ? host.getAttribute(name) : null)
    return (own ?? ENGLISH[name]).replace(/\{(\w+)\}/g, (whole, key) => String(values[key] ?? whole))
  }
}

/** For a visitor. The edge's own words, which are for the site's owner, go to the console. */
export function problemText(error: unknown, say: Say): string {
  const { code, cause, retryAfterMs = 1000 } = Object(error)
  if (code === 'rate_limited' || code === 'overloaded')
    return say('rateLimited', { seconds: Math.ceil(retryAfterMs / 1000) })
  console.warn('nearside-search:', error)
  if (code === 'unauthorized' || code === 'forbidden') return say('unauthorized')
  return say(code === 'unavailable' && cause ? 'offline' : 'failed')
}
