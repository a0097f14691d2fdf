export const PLAYGROUND_SETTINGS_PATH = '/playground/settings.json'

/** What an edge tells its page. Anyone may read it, so it never holds a token. */
export interface PlaygroundSettings {
  /** The region of the edge that served the page. */
  region: string
  /** Other regions' edges. */
  edges: Record<string, string>
  ingest?: string
  /** A command that prints a token. */
  tokenHelp?: string
  token: 'required' | 'optional' | 'unused'
}

/** A browser sends the fragment to no server, and the page removes it from the address at once. */
export function playgroundLink(edgeUrl: string, token: string | undefined): string {
  return token === undefined ? `${edgeUrl}/` : `${edgeUrl}/#${new URLSearchParams({ token })}`
}
