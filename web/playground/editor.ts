import { hasCode } from '../../shared/base/errors.ts'
import type { StoredDocument } from '../../shared/wire/changes.ts'
import { arrivalRow, watchArrivals } from './arrivals.ts'
import type { Connection } from './connection.ts'
import { byId, showProblem } from './dom.ts'
import { duration } from './text.ts'

interface Stored {
  /** What a save sends back. Left out, `regions` and `version` stay as they are stored. */
  fields: Omit<StoredDocument, 'regions' | 'version'>
  regions: string[] | undefined
  /** Absent once the document is known to be deleted. */
  etag: string | undefined
}

/** Edits a stored document through ingest, and shows the change reaching each region. */
export class Editor {
  readonly #connection: Connection
  readonly #onSaved: (writeToken: string) => void
  readonly #form = byId('editor', HTMLFormElement)
  readonly #note = byId('editor-note', HTMLElement)
  readonly #id = byId('document-id', HTMLInputElement)
  readonly #title = byId('document-title', HTMLInputElement)
  readonly #text = byId('document-text', HTMLTextAreaElement)
  readonly #problem = byId('editor-problem', HTMLElement)
  readonly #arrivals = byId('arrivals', HTMLElement)
  /** Absent for a new document. */
  #stored: Stored | undefined
  #isChanged = false
  #isBusy = false

  constructor(connection: Connection, onSaved: (writeToken: string) => void) {
    this.#connection = connection
    this.#onSaved = onSaved
    byId('editor-card', HTMLElement).hidden = false
    const create = byId('new-document', HTMLButtonElement)
    create.addEventListener('click', () => this.#mayLeave() && this.#fill(undefined))
    byId('close-editor', HTMLButtonElement).addEventListener('click', () => {
      if (!this.#mayLeave()) return
      this.#show(false)
      create.focus()
    })
    this.#form.addEventListener('input', () => {
      this.#isChanged = true
    })
    this.#form.addEventListener('submit', (event) => {
      event.preventDefault()
      void this.#attempt(() => this.#save())
    })
  }

  /** Puts the cursor at `passage`, where the document has it word for word. */
  async open(id: string, passage: string): Promise<void> {
    if (!this.#mayLeave()) return
    await this.#attempt(async () => this.#fill(await this.#read(id), passage))
  }

  /** Another tenant's document of the same id must not be replaced unawares, so the draft becomes a new one. */
  forgetStored(): void {
    this.#stored = undefined
    this.#id.readOnly = false
    if (!this.#isChanged) this.#show(false)
  }

  #mayLeave(): boolean {
    return !this.#isBusy && (!this.#isChanged || confirm('Discard the changes that you have not saved?'))
  }

  #show(isShown: boolean): void {
    this.#form.hidden = !isShown
    this.#note.hidden = isShown
    this.#problem.hidden = true
    this.#isChanged = false
    this.#arrivals.replaceChildren()
  }

  #fill(stored: Stored | undefined, passage = ''): void {
    this.#stored = stored
    this.#id.value = stored?.fields.id ?? ''
    this.#id.readOnly = stored !== undefined
    this.#title.value = stored?.fields.title ?? ''
    this.#text.value = stored?.fields.text ?? ''
    this.#show(true)
    const at = Math.max(0, this.#text.value.indexOf(passage.split('\n')[0].slice(0, 40)))
    this.#text.setSelectionRange(at, at)
    const first = stored ? this.#text : this.#id
    first.focus()
  }

  async #attempt(work: () => Promise<void>): Promise<void> {
    if (this.#isBusy) return
    this.#isBusy = true
    this.#form.ariaBusy = 'true'
    this.#problem.hidden = true
    try {
      await work()
    } catch (error) {
      showProblem(this.#problem, error)
      this.#problem.scrollIntoView({ block: 'nearest' })
    } finally {
      this.#isBusy = false
      this.#form.ariaBusy = 'false'
    }
  }

  /** Says what happened to the document meanwhile. A second save then replaces that, and nothing newer. */
  async #explainConflict(id: string): Promise<Error> {
    if (this.#stored === undefined) {
      return new Error(`There is already a document "${id}". Choose another id, or edit that one.`)
    }
    try {
      this.#stored = await this.#read(id)
      return new Error(
        'Someone has changed this document since you opened it. Your draft is kept here, unsaved. ' +
          'Save again to replace their title and text, or close it to keep theirs.',
      )
    } catch (error) {
      if (!hasCode(error, 'not_found')) throw error
      this.#stored.etag = undefined
      return new Error(
        'Someone has deleted this document since you opened it. Your draft is kept here, unsaved. ' +
          `Save again to bring it back in ${this.#stored.regions?.join(', ') ?? "the tenant's regions"}.`,
      )
    }
  }

  async #read(id: string): Promise<Stored> {
    const { document, etag } = await this.#connection.client().getDocumentWithEtag(id)
    const { regions, version: _version, ...fields } = document
    return { fields, regions, etag }
  }

  async #save(): Promise<void> {
    const client = this.#connection.client()
    const stored = this.#stored
    const base = stored?.fields ?? { id: this.#id.value.trim(), format: 'markdown' as const }
    const edited = { ...base, title: this.#title.value || undefined, text: this.#text.value }
    this.#arrivals.replaceChildren()
    const startedAtMs = performance.now()
    // A deleted document has no regions of its own to keep, and would come back in all of them.
    const saving =
      stored?.etag === undefined
        ? client.putDocument({ ...edited, regions: stored?.regions }, { ifNoneMatch: '*' })
        : client.putDocument(edited, { ifMatch: stored.etag })
    const { status, writeToken, etag } = await saving.catch(async (error) => {
      throw hasCode(error, 'precondition_failed') ? await this.#explainConflict(edited.id) : error
    })
    if (etag === undefined) {
      throw new Error(
        'The save is waiting behind other writes, and may still be refused. Keep your draft for now.',
      )
    }
    this.#stored = { fields: edited, regions: stored?.regions, etag }
    this.#id.readOnly = true
    this.#isChanged = this.#text.value !== edited.text
    this.#arrivals.append(
      arrivalRow('ingest', ['done', `${status} after ${duration(performance.now() - startedAtMs)}`]),
    )
    // Which regions hold it is only a label, and not worth failing for.
    const everywhere = this.#connection.regions
    const regions = client.getDocument(edited.id).then(
      (saved) => saved.regions,
      () => everywhere,
    )
    watchArrivals(this.#arrivals, this.#connection, { writeToken, startedAtMs, regions })
    this.#arrivals.scrollIntoView({ block: 'nearest' })
    this.#onSaved(writeToken)
  }
}
