import { NearsideClient } from '../../shared/client/client.ts'
import type { PlaygroundSettings } from '../../shared/wire/playground.ts'
import { recall, remember } from '../parts/dom.ts'
import { byId } from './dom.ts'

const STORAGE_KEY = 'nearside-token'

/** Only for showing: the edge is what checks a token. */
function tenantOf(token: string): string | undefined {
  try {
    const binary = atob(token.split('.')[1].replaceAll('-', '+').replaceAll('_', '/'))
    const { tenant } = JSON.parse(
      new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))),
    )
    return typeof tenant === 'string' ? tenant : undefined
  } catch {
    return undefined
  }
}

/** Takes the token out of the address, so that it is not copied or bookmarked along with it. */
function takeLinkedToken(): string | null {
  const token = new URLSearchParams(location.hash.slice(1)).get('token')
  if (token !== null) history.replaceState(null, '', location.pathname + location.search)
  return token
}

/** The region and the token that the visitor has picked. */
export class Connection {
  /** Called when the same query would go to another edge, or as another tenant. */
  onChange: (what: 'region' | 'token') => void = () => {}
  readonly #settings: PlaygroundSettings
  readonly #edges: Map<string, string>
  readonly #region = byId('region', HTMLSelectElement)
  readonly #toggle = byId('token-toggle', HTMLButtonElement)
  readonly #form = byId('token-form', HTMLFormElement)
  readonly #input = byId('token', HTMLInputElement)
  #token = ''

  constructor(settings: PlaygroundSettings) {
    this.#settings = settings
    this.#edges = new Map([[settings.region, location.origin], ...Object.entries(settings.edges)])
    this.#region.append(...this.regions.map((region) => new Option(region)))
    this.#region.addEventListener('change', () => this.onChange('region'))
    byId('region-field', HTMLElement).hidden = this.#edges.size === 1

    const scopes = settings.ingest ? 'query,write' : 'query'
    byId('token-command', HTMLElement).textContent =
      settings.tokenHelp ?? `npx nearside token --tenant TENANT --scope ${scopes} --data FOLDER_WITH_THE_KEYS`
    this.#toggle.hidden = settings.token === 'unused'
    this.#toggle.addEventListener('click', () => this.#showForm(this.#form.hidden === true))
    this.#form.addEventListener('submit', (event) => {
      event.preventDefault()
      this.#use(this.#input.value)
    })
    addEventListener('hashchange', () => {
      const token = takeLinkedToken()
      if (token !== null) this.#use(token)
    })
    this.#use(takeLinkedToken() ?? recall<string>('sessionStorage', STORAGE_KEY) ?? '')
  }

  get regions(): string[] {
    return [...this.#edges.keys()]
  }

  get tenant(): string | undefined {
    return tenantOf(this.#token)
  }

  get lacksToken(): boolean {
    return this.#token === '' && this.#settings.token === 'required'
  }

  /** It never retries, since a refusal is one of the things that the page is there to show. */
  client(region = this.#region.value): NearsideClient {
    const urls = { edgeUrl: this.#edges.get(region), ingestUrl: this.#settings.ingest }
    return new NearsideClient({ ...urls, token: this.#token, retries: 0 })
  }

  askForToken(): void {
    this.#showForm(this.#settings.token !== 'unused')
  }

  #use(pasted: string): void {
    this.#token = pasted.trim().replace(/^Bearer\s+/i, '')
    this.#input.value = this.#token
    remember('sessionStorage', STORAGE_KEY, this.#token)
    const { tenant } = this
    const unnamed = this.#token === '' ? 'Add a token' : 'Change the token'
    this.#toggle.textContent = tenant === undefined ? unnamed : `Token for ${tenant}`
    this.#showForm(this.lacksToken)
    this.onChange('token')
  }

  #showForm(isShown: boolean): void {
    this.#form.hidden = !isShown
    this.#toggle.setAttribute('aria-expanded', String(isShown))
    if (isShown) this.#input.focus()
  }
}
