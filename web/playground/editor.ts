import { hasCode } from '../../shared/base/errors.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import { arrivalRow, watchArrivals } from './arrivals.ts'
import type { Connection } from './connection.ts'
import { byId, duration, showProblem } from './dom.ts'
import { DraftForm, type Original, originalOf, type Typed } from './draft-form.ts'
import { objectIn } from './filter-field.ts'
import { mergedDraft, overwritten } from './merge.ts'

const KEPT = 'Your draft is kept here, unsaved.'

interface Written {
  status: string
  writeToken: string
  /** A document that tells which regions it went to. */
  id?: string
}

function fieldsOf({ title, regions, metadata }: Typed): Pick<Upsert, 'title' | 'regions' | 'metadata'> {
  return {
    title: title || undefined,
    regions: regions.match(/[^\s,]+/g) ?? undefined,
    metadata: objectIn(metadata, 'metadata'),
  }
}

function consequence(lost: string[]): string {
  return lost.length > 0
    ? `Saving again replaces their change to: ${lost.join(', ')}.`
    : 'It now has their changes too, so you can save again.'
}

/** Writes documents and files through ingest, and shows each change reaching the regions. */
export class Editor {
  readonly #connection: Connection
  readonly #onWritten: (writeToken: string) => void
  readonly #form = new DraftForm()
  readonly #problem = byId('editor-problem', HTMLElement)
  readonly #arrivals = byId('arrivals', HTMLElement)
  readonly #cancel = byId('cancel', HTMLButtonElement)
  #running: AbortController | undefined

  constructor(connection: Connection, onWritten: (writeToken: string) => void) {
    this.#connection = connection
    this.#onWritten = onWritten
    byId('editor-card', HTMLElement).hidden = false
    const on = (id: string, act: () => void): void => byId(id, HTMLElement).addEventListener('click', act)
    for (const id of ['new-document', 'upload']) {
      on(id, () => {
        if (!this.#leave()) return
        this.#form.open(undefined, undefined, id === 'upload')
        this.#form.focus()
      })
    }
    on('close-editor', () => {
      if (!this.#leave()) return
      this.#form.close()
      byId('new-document', HTMLElement).focus()
    })
    on('cancel', () => this.#running?.abort())
    on(
      'delete-document',
      () => confirm('Delete this document in every region?') && this.#write((signal) => this.#delete(signal)),
    )
    this.#form.element.addEventListener('submit', (event) => {
      event.preventDefault()
      const { file } = this.#form
      void this.#write((signal) => (file ? this.#upload(file, signal) : this.#save(signal)))
    })
  }

  async open(id: string, passage: string): Promise<void> {
    if (!this.#leave()) return
    await this.#attempt(async (signal) => {
      this.#form.open(await this.#read(id, signal))
      this.#form.focus(passage)
    })
  }

  /** The document that the draft would replace. Under another tenant's token there is none. */
  get #original(): Original | undefined {
    const { original } = this.#form
    return original?.tenant === this.#connection.tenant ? original : undefined
  }

  #leave(): boolean {
    if (this.#form.isChanged && !confirm('Discard the changes that you have not saved?')) return false
    this.#running?.abort()
    this.#running = undefined
    this.#problem.hidden = true
    this.#arrivals.replaceChildren()
    return true
  }

  async #attempt(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    if (this.#running) return
    const running = new AbortController()
    this.#running = running
    this.#problem.hidden = true
    this.#showBusy()
    try {
      await work(running.signal)
    } catch (error) {
      if (this.#running !== running) return
      showProblem(
        this.#problem,
        running.signal.aborted ? `Cancelled. A write may still have arrived. ${KEPT}` : error,
      )
      this.#problem.scrollIntoView({ block: 'nearest' })
      if (hasCode(error, 'unauthorized', 'forbidden')) this.#connection.askForToken()
    } finally {
      if (this.#running === running) this.#running = undefined
      this.#showBusy()
    }
  }

  #showBusy(): void {
    this.#form.element.ariaBusy = String(this.#running !== undefined)
    this.#cancel.hidden = this.#running === undefined
  }

  #write(send: (signal: AbortSignal) => Promise<Written | undefined>): Promise<void> {
    return this.#attempt(async (signal) => {
      this.#arrivals.replaceChildren()
      const startedAtMs = performance.now()
      const written = await send(signal)
      if (written === undefined) return
      const { status, writeToken, id } = written
      this.#arrivals.append(
        arrivalRow('ingest', ['done', `${status} after ${duration(performance.now() - startedAtMs)}`]),
      )
      // Which regions hold it is only a label, and not worth failing for.
      const everywhere = this.#connection.regions
      const stored = id === undefined ? undefined : this.#connection.client().getDocument(id)
      const regions = stored?.then((saved) => saved.regions).catch(() => everywhere)
      watchArrivals(this.#arrivals, this.#connection, { writeToken, startedAtMs, regions })
      this.#arrivals.scrollIntoView({ block: 'nearest' })
      this.#onWritten(writeToken)
    })
  }

  async #read(id: string, signal: AbortSignal): Promise<Original> {
    const { tenant } = this.#connection
    const { document, etag } = await this.#connection.client().getDocumentWithEtag(id, { signal })
    return originalOf(document, etag, tenant)
  }

  /** Says what happened to the document meanwhile. Trying again then replaces that, and nothing newer. */
  async #explainConflict(id: string, signal: AbortSignal): Promise<Error> {
    const original = this.#original
    const theirs = await this.#read(id, signal).catch((error) =>
      hasCode(error, 'not_found') ? undefined : Promise.reject(error),
    )
    const { typed } = this.#form
    if (
      theirs &&
      theirs.typed.text === typed.text &&
      theirs.typed.title === typed.title &&
      original?.typed.text !== typed.text
    ) {
      this.#form.open(theirs, this.#merged(typed, theirs))
      return new Error('This title and text are stored already, perhaps by a save that was cancelled.')
    }
    if (original === undefined) {
      this.#form.open(undefined, typed)
      return new Error(`There is already a document "${id}". Choose another id, or edit that one. ${KEPT}`)
    }
    this.#form.open(theirs ?? { ...original, etag: undefined }, theirs ? this.#merged(typed, theirs) : typed)
    return new Error(
      theirs
        ? `Someone has changed this document since you opened it. ${KEPT} ${consequence(overwritten(original.typed, typed, theirs.typed))} Or close it to keep theirs.`
        : `Someone has deleted this document since you opened it. ${KEPT} Save again to bring it back in ${typed.regions || "the tenant's regions"}.`,
    )
  }

  #merged(typed: Typed, theirs: Original): Typed {
    return mergedDraft(this.#original?.typed, typed, theirs.typed)
  }

  async #save(signal: AbortSignal): Promise<Written> {
    const { typed } = this.#form
    const { tenant } = this.#connection
    const original = this.#original
    const id = original ? original.typed.id : typed.id.trim()
    const rest = original?.rest ?? { format: 'markdown' as const }
    const { regions, ...fields } = fieldsOf(typed)
    if (original?.typed.regions && regions === undefined)
      throw new Error(`Name at least one region, such as ${this.#connection.regions[0]}.`)
    // Unnamed, a stored document's regions stay as they are. A deleted one has none, and would come back in all.
    const keepsRegions = original?.etag !== undefined && typed.regions === original.typed.regions
    const document = { ...rest, ...fields, id, text: typed.text, regions: keepsRegions ? undefined : regions }
    const condition =
      original?.etag === undefined ? { ifNoneMatch: '*' as const } : { ifMatch: original.etag }
    const { etag, ...written } = await this.#connection
      .client()
      .putDocument(document, { ...condition, signal })
      .catch(async (error) => {
        throw hasCode(error, 'precondition_failed') ? await this.#explainConflict(id, signal) : error
      })
    if (etag === undefined)
      throw new Error(`The save is waiting behind other writes, and may still be refused. ${KEPT}`)
    this.#form.open({ tenant, rest, etag, typed: { ...typed, id } }, { ...this.#form.typed, id })
    return { ...written, id }
  }

  async #delete(signal: AbortSignal): Promise<Written> {
    const original = this.#original
    if (original?.etag === undefined)
      throw new Error('This document belongs to the tenant of an earlier token.')
    const { id } = original.typed
    const written = await this.#connection
      .client()
      .deleteDocument(id, { ifMatch: original.etag, signal })
      .catch(async (error) => {
        if (!hasCode(error, 'precondition_failed')) throw error
        await this.#explainConflict(id, signal)
        throw new Error(
          'Someone has changed or deleted this document since you opened it, so nothing was done.',
        )
      })
    if (written.status === 'accepted')
      throw new Error('The delete is waiting behind other writes, and may still be refused.')
    this.#form.close()
    return { ...written, status: 'deleted' }
  }

  async #upload(file: File, signal: AbortSignal): Promise<Written | undefined> {
    const client = this.#connection.client()
    const id = this.#form.typed.id.trim()
    const fields = fieldsOf(this.#form.typed)
    const whole = await client
      .getDocument(id, { signal })
      .catch((error) => (hasCode(error, 'not_found') ? undefined : Promise.reject(error)))
    const isTaken = whole ?? (await client.listDocuments({ source: `upload:${id}`, signal }).next()).value
    if (isTaken && !confirm(`Replace "${id}", with its metadata?`)) return undefined
    const { results, writeToken, warnings = [] } = await client.putFile(id, file, { ...fields, signal })
    const stored = results.filter(({ error }) => error === undefined)
    const notes = [...results.flatMap(({ error }) => error?.detail ?? []).slice(0, 5), ...warnings]
    if (notes.length > 0)
      showProblem(this.#problem, `${results.length - stored.length} rejected. ${notes.join('; ')}`)
    this.#form.close()
    return { status: `${stored.length} stored`, writeToken, id: stored[0]?.id ?? undefined }
  }
}
