import { NearsideError } from '../../shared/base/errors.ts'
import { send, type TransportOptions } from '../../shared/client/transport.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import { button, element, isComposing, isTyping } from '../parts/dom.ts'
import { webLink } from '../parts/text.ts'
import type { Host } from './host.ts'
import { icon, SEARCH } from './icons.ts'
import { RecentSearches } from './recent.ts'
import { SearchView } from './search-view.ts'
import { problemText, STRING_ATTRIBUTES, stringsOf } from './strings.ts'
import css from './widget.css'
import type { AskView } from './widget-ask.ts'

/** On a server, where a framework renders the page, this module does nothing. */
const Base = globalThis.HTMLElement ?? class {}

/** Without a `Content-Type` a public site needs no preflight, which would double the first search's wait. */
function fetchPlainly(url: string, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers)
  headers.delete('content-type')
  return fetch(url, { ...init, headers })
}

function filterIn(attribute: string): Filter {
  try {
    return JSON.parse(attribute)
  } catch (cause) {
    throw new NearsideError(
      'invalid_request',
      'The attribute "filter" must be JSON, such as {"lang":"de"}.',
      { cause },
    )
  }
}

/** `<nearside-search>`: a button that opens a dialog for searching and asking. */
export class NearsideSearch extends Base {
  static readonly observedAttributes: string[] = STRING_ATTRIBUTES
  /** A JWT, or a function that is asked for one before each request. It wins over the attribute. */
  declare token: TransportOptions['token']
  readonly #root = this.attachShadow({ mode: 'open' })
  readonly #say = stringsOf(this)
  readonly #dialog = element('dialog', {})
  #search: SearchView | undefined
  #ask: AskView | undefined
  #askOpenings = 0
  /** The page's own, while the dialog keeps it from scrolling. */
  #pageOverflow: string | undefined

  readonly #host: Host = {
    say: this.#say,
    post: (path, body, signal) => {
      const options = { token: this.#token, retries: 0, fetch: fetchPlainly }
      return send({ method: 'POST', url: this.#edgeUrl + path, body, signal }, options)
    },
    filter: () => {
      const own = this.getAttribute('filter')
      const filters: Filter[] = [
        ...(own === null ? [] : [filterIn(own)]),
        ...(this.#search?.facets.filters ?? []),
      ]
      return filters.length > 1 ? { $and: filters } : filters[0]
    },
    linkTo: (url) =>
      webLink(url, new URL((this.getAttribute('base-url') ?? '').replace(/\/?$/, '/'), location.href).href),
    problemText: (error) => problemText(error, this.#say),
    // Unlike a `style` element, such a sheet needs nothing of the page's security policy.
    addStyles: (text) => {
      const sheet = new CSSStyleSheet()
      sheet.replaceSync(text)
      this.#root.adoptedStyleSheets = [...this.#root.adoptedStyleSheets, sheet]
    },
  }

  connectedCallback(): void {
    if (!this.#root.hasChildNodes()) this.#build()
    addEventListener('keydown', this.#onPageKey)
  }

  disconnectedCallback(): void {
    removeEventListener('keydown', this.#onPageKey)
    this.close()
  }

  /** The page has changed its language. An open dialog keeps its words. */
  attributeChangedCallback(): void {
    if (!this.#root.hasChildNodes() || this.#dialog.open) return
    this.#search = undefined
    this.#ask = undefined
    this.#dialog.replaceChildren()
    this.#showOpener()
  }

  open(query?: string): void {
    if (this.#search === undefined) {
      this.#search = this.#searchView()
      this.#dialog.append(this.#search.element)
      // The edge loads its model while the first word is typed.
      fetch(`${this.#edgeUrl}/readyz`).catch(() => {})
    }
    // A page that declares no scheme leaves it to the system.
    this.#dialog.classList.toggle('system-scheme', getComputedStyle(this).colorScheme === 'normal')
    const resumes = !this.#dialog.open && query === undefined && this.#ask?.element.hidden === false
    if (!this.#dialog.open) this.#dialog.showModal()
    // A layout may hold one box for phones and one for desktops. The hidden one's dialog would be unseen, yet modal.
    if (this.#dialog.getClientRects().length === 0) {
      this.#dialog.close()
      return
    }
    const { style } = document.documentElement
    this.#pageOverflow ??= style.overflow
    style.overflow = 'hidden'
    if (query !== undefined) this.#search.input.value = query
    if (resumes) this.#ask?.focus()
    else this.#showSearch()
  }

  close(): void {
    this.#askOpenings += 1
    this.#search?.pause()
    this.#ask?.stop()
    this.#dialog.close()
    if (this.#pageOverflow !== undefined) document.documentElement.style.overflow = this.#pageOverflow
    this.#pageOverflow = undefined
  }

  get #token(): TransportOptions['token'] {
    return this.token ?? this.getAttribute('token') ?? undefined
  }

  /** By default the edge that served this script or, if it was bundled, the page's own origin. */
  get #edgeUrl(): string {
    const served = /^(https?:.*)\/widget\.js(?:\?.*)?$/.exec(import.meta.url)?.[1]
    return new URL(this.getAttribute('edge-url') ?? served ?? '/', location.href).href.replace(/\/$/, '')
  }

  #isOn(feature: 'ask' | 'hotkeys' | 'recent'): boolean {
    return this.getAttribute(feature) !== 'false'
  }

  #showOpener(): void {
    const label = this.#say('button')
    const key = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘ K' : 'Ctrl K'
    const hint = this.#isOn('hotkeys') && element('kbd', { ariaHidden: 'true', dir: 'ltr' }, key)
    const opener = button(
      { id: 'opener', ariaHasPopup: 'dialog', onclick: () => this.open() },
      icon(SEARCH),
      element('span', {}, label),
      hint,
    )
    opener.part.add('button')
    this.#dialog.ariaLabel = label
    this.#root.replaceChildren(opener, this.#dialog)
  }

  #build(): void {
    const dialog = this.#dialog
    dialog.part.add('dialog')
    dialog.oncancel = () => this.close()
    // On the press, so that a selection which is dragged outside does not close it.
    dialog.addEventListener('mousedown', ({ target }) => target === dialog && this.close())
    // The page cannot see that the keys go to a field, and would take them for its own shortcuts.
    for (const type of ['keyup', 'keypress'])
      dialog.addEventListener(type, (event) => event.stopPropagation())
    dialog.onkeydown = (event) => {
      event.stopPropagation()
      if (event.key === 'Escape' && !isComposing(event) && this.#ask?.stop()) event.preventDefault()
      if (event.key === 'Tab') this.#keepFocus(event)
      this.#onPageKey(event)
    }
    this.#host.addStyles(css)
    this.#showOpener()
  }

  readonly #onPageKey = (event: KeyboardEvent): void => {
    const hasModifier = event.ctrlKey || event.metaKey
    // On a keyboard that is not Latin, the key has another letter.
    const isK = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === 'k' : event.code === 'KeyK'
    const isHotkey = hasModifier
      ? isK && !event.shiftKey && !event.altKey
      : event.key === '/' && !isTyping(event)
    if (!isHotkey || event.defaultPrevented || !this.#isOn('hotkeys')) return
    const closes = hasModifier && this.#dialog.open
    if (closes) this.close()
    else this.open()
    if (closes || this.#dialog.open) event.preventDefault()
  }

  /** A modal dialog keeps focus from the page, but lets it go to the browser's own controls. */
  #keepFocus(event: KeyboardEvent): void {
    const stops = [...this.#dialog.querySelectorAll<HTMLElement>('*')].filter(
      (each) => each.tabIndex >= 0 && each.offsetParent !== null,
    )
    const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)]
    if (this.#root.activeElement !== last) return
    event.preventDefault()
    first?.focus()
  }

  #searchView(): SearchView {
    // Behind a token, the next person at this browser may be another user.
    const recentKey = (): string | undefined =>
      this.#token || !this.#isOn('recent') ? undefined : `nearside-recent ${this.#edgeUrl}`
    return new SearchView(this.#host, {
      recent: new RecentSearches(recentKey),
      facetFields: () => this.getAttribute('facets')?.match(/[^\s,]+/g) ?? [],
      ask: this.#isOn('ask') ? (question) => void this.#showAnswer(question) : undefined,
      close: () => this.close(),
      choose: (hit, url) => {
        this.close()
        const init = { detail: { ...hit, url }, bubbles: true, composed: true, cancelable: true }
        return this.dispatchEvent(new CustomEvent('nearside-select', init))
      },
    })
  }

  #showSearch(): void {
    if (this.#search === undefined) return
    this.#ask?.stop()
    if (this.#ask) this.#ask.element.hidden = true
    this.#search.element.hidden = false
    this.#search.refresh()
    this.#search.input.focus()
    this.#search.input.select()
  }

  async #showAnswer(question: string): Promise<void> {
    const opening = ++this.#askOpenings
    const loaded = await import('./widget-ask.ts').catch((cause: unknown) =>
      this.#search?.showProblem(
        new NearsideError('unavailable', 'The answer view was not loaded.', { cause }),
      ),
    )
    if (!loaded || opening !== this.#askOpenings || this.#search === undefined) return
    this.#ask ??= new loaded.AskView(this.#host, {
      back: () => this.#showSearch(),
      close: () => this.close(),
    })
    this.#dialog.append(this.#ask.element)
    this.#search.element.hidden = true
    this.#ask.element.hidden = false
    this.#ask.begin(question)
  }
}

declare global {
  interface HTMLElementTagNameMap {
    'nearside-search': NearsideSearch
  }
}

if (globalThis.customElements && !customElements.get('nearside-search'))
  customElements.define('nearside-search', NearsideSearch)
