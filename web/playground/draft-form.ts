import type { StoredDocument } from '../../shared/wire/changes.ts'
import { recall, remember } from '../parts/dom.ts'
import { byId } from './dom.ts'

const STORAGE_KEY = 'nearside-draft'
const FIELDS = ['id', 'title', 'text', 'regions', 'metadata'] as const

/** The form's fields, as they are typed. */
export type Typed = Record<(typeof FIELDS)[number], string>

/** The stored document that a draft began from. */
export interface Original {
  tenant: string | undefined
  typed: Typed
  /** What the form does not show, and a save sends back. */
  rest: Pick<StoredDocument, 'url' | 'format' | 'source'>
  /** Absent once the document is known to be deleted. */
  etag: string | undefined
}

const BLANK: Typed = { id: '', title: '', text: '', regions: '', metadata: '' }

export function originalOf(document: StoredDocument, etag: string, tenant: string | undefined): Original {
  const { id, title = '', text, regions, metadata = {}, url, format, source } = document
  const shown = Object.keys(metadata).length > 0 ? JSON.stringify(metadata, null, 2) : ''
  // A field gives its text back with plain line ends.
  const typed = {
    id,
    title,
    text: text.replace(/\r\n?/g, '\n'),
    regions: regions.join(', '),
    metadata: shown,
  }
  return { tenant, etag, rest: { url, format, source }, typed }
}

/** The editor's form. What has not been saved outlasts a reload, in this tab. */
export class DraftForm {
  readonly element: HTMLFormElement = byId('editor', HTMLFormElement)
  /** Absent for a new document. */
  original: Original | undefined
  readonly #file = byId('document-file', HTMLInputElement)

  constructor() {
    this.element.addEventListener('input', () => this.#keep())
    let suggested = ''
    this.#file.addEventListener('change', () => {
      const id = this.#field('id')
      if (id.value !== '' && id.value !== suggested) return
      suggested = this.file?.name ?? ''
      id.value = suggested
    })
    addEventListener('beforeunload', (event) => {
      if (!this.#keep()) event.preventDefault()
    })
    const kept = recall<{ typed: Typed; original?: Original }>('sessionStorage', STORAGE_KEY)
    if (kept) this.open(kept.original, kept.typed)
  }

  get typed(): Typed {
    return Object.fromEntries(FIELDS.map((name) => [name, this.#field(name).value])) as Typed
  }

  get file(): File | undefined {
    return this.#file.files?.[0]
  }

  get isChanged(): boolean {
    return (
      !this.element.hidden &&
      FIELDS.some((name) => this.typed[name] !== (this.original?.typed ?? BLANK)[name])
    )
  }

  open(original: Original | undefined, typed: Typed = original?.typed ?? BLANK, isUpload = false): void {
    this.original = original
    // Setting a field moves its cursor.
    for (const name of FIELDS)
      if (this.#field(name).value !== typed[name]) this.#field(name).value = typed[name]
    this.#field('id').readOnly = original !== undefined
    Object.assign(this.#file, { value: '', required: isUpload })
    byId('file-field', HTMLElement).hidden = !isUpload
    byId('text-field', HTMLElement).hidden = isUpload
    byId('delete-document', HTMLElement).hidden = original?.etag === undefined
    byId('from-file', HTMLElement).hidden = !original?.rest.source?.startsWith('files:')
    this.#show(true)
  }

  close(): void {
    this.#show(false)
  }

  /** Puts the cursor at `passage`, where the document has it word for word. */
  focus(passage = ''): void {
    const text = this.#field('text')
    const at = Math.max(0, text.value.indexOf(passage.split('\n')[0].slice(0, 40)))
    text.setSelectionRange(at, at)
    ;(this.#file.required ? this.#file : this.original ? text : this.#field('id')).focus()
  }

  #field(name: keyof Typed): HTMLInputElement | HTMLTextAreaElement {
    return byId(`document-${name}`, HTMLElement) as HTMLInputElement
  }

  #show(isShown: boolean): void {
    this.element.hidden = !isShown
    byId('editor-note', HTMLElement).hidden = isShown
    this.#keep()
  }

  /** False if a draft would be lost, as an upload is, or one too large for the browser's storage. */
  #keep(): boolean {
    const draft =
      this.isChanged && !this.#file.required ? { typed: this.typed, original: this.original } : undefined
    const isKept = remember('sessionStorage', STORAGE_KEY, draft) && draft !== undefined
    return isKept || !this.isChanged
  }
}
