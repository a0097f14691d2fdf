import { NearsideError } from '../../shared/base/errors.ts'
import type { Change } from '../../shared/wire/changes.ts'
import type { Position } from '../../shared/wire/position.ts'
import { isPatch, resolvePatch } from '../changes/patch.ts'
import { idOf, validateChange } from '../changes/validate.ts'
import type { IngestContext } from '../context.ts'
import { type BodyBuilder, contentOf } from '../embedding/body-builder.ts'
import type { Publication } from '../logs/generation-logs.ts'
import { fieldBytesOf } from '../logs/shard-size.ts'
import type { StoredBody } from '../stores/bodies.ts'
import type { Body } from '../stores/body-codec.ts'
import type { Head } from '../stores/heads.ts'
import { type Decision, type DecisionRules, decide } from './decide.ts'

export interface Write {
  action: 'commit' | 'republish'
  status: 'applied' | 'unchanged'
  publication: Publication
  /** The revision of the head that was read. */
  replacesRevision: number
  bodyIsStored: boolean
  /** Messages of the body that this change makes obsolete. */
  obsolete: number[]
}

type Skip = Extract<Decision, { action: 'skip' }> & { head: Head | undefined }

export type Plan = Write | Skip | { action: 'reject'; error: NearsideError }

/** A change between the intake and its commit. Planning reads and embeds, but writes nothing. */
export class PendingChange {
  readonly id: string | null
  readonly position: Position
  readonly #raw: unknown
  readonly #rules: DecisionRules
  readonly #context: IngestContext
  readonly #builder: BodyBuilder
  #built: Promise<Body> | undefined

  constructor(
    raw: unknown,
    position: Position,
    rules: DecisionRules,
    context: IngestContext,
    builder: BodyBuilder,
  ) {
    this.id = idOf(raw)
    this.position = position
    this.#raw = raw
    this.#rules = rules
    this.#context = context
    this.#builder = builder
  }

  /** Plans against the document's head as it is now. Asking again reads again, but embeds nothing twice. */
  async plan(): Promise<Plan> {
    try {
      if (this.#raw instanceof NearsideError) return { action: 'reject', error: this.#raw }
      const {
        core: { heads, bodies },
        settings: { limits },
      } = this.#context
      const { namespace } = this.#builder
      const whole = isPatch(this.#raw) ? null : validateChange(this.#raw, limits, this.#rules)
      const row = await heads.get(namespace.tenant, this.id ?? '')
      // A patch that is delivered again may find its document deleted since.
      if (row !== null && row.value.position > this.position)
        return { action: 'skip', status: 'stale', head: row.value }
      const change = whole ?? (await resolvePatch(this.#raw, row?.value, { bodies, namespace, limits }))
      let decision = decide(change, this.position, row?.value ?? null, this.#rules)
      if (decision.action === 'skip' && row !== null)
        decision = (await this.#mend(change, row.value)) ?? decision
      if (decision.action === 'skip') return { ...decision, head: row?.value }
      const write = await this.#gatherBodies(change, decision.head, row?.value.document?.title)
      return {
        ...write,
        action: decision.action,
        status: decision.status,
        replacesRevision: row?.revision ?? 0,
      }
    } catch (error) {
      // The change's own fault rejects it. Anything else, such as an embedding server that is down, is retried.
      if (error instanceof NearsideError && error.status < 429) return { action: 'reject', error }
      throw error
    }
  }

  /** A change that would be skipped may carry the very text that its document has lost. */
  async #mend(change: Change, head: Head): Promise<Decision | null> {
    if (change.op === 'delete' || head.position > this.position) return null
    const content = contentOf({ ...change, format: change.format ?? 'text' })
    if (head.document?.content !== content) return null
    if ((await this.#context.core.bodies.get(this.#builder.namespace, { id: head.id, content })) !== null)
      return null
    const previous = {
      content,
      regions: head.regions,
      fieldBytes: fieldBytesOf(head.id, head.document.metadata),
    }
    return { action: 'commit', status: 'applied', head: { ...head, position: this.position, previous } }
  }

  async #gatherBodies(
    change: Change,
    head: Head,
    earlierTitle: string | undefined,
  ): Promise<Omit<Write, 'action' | 'status' | 'replacesRevision'>> {
    const { bodies } = this.#context.core
    const { namespace } = this.#builder
    const earlierKey = head.previous && { id: head.id, content: head.previous.content }
    const earlier = earlierKey && (await bodies.get(namespace, earlierKey))
    const sameContent = earlierKey?.content === head.document?.content
    const bodyIsStored = sameContent && earlier !== null
    const body = bodyIsStored ? earlier : await this.#build(change, earlier, earlierTitle)
    const replaces = head.previous && {
      regions: head.previous.regions,
      chunks: earlier?.chunks.length ?? 0,
      fieldBytes: head.previous.fieldBytes ?? 0,
    }
    const obsolete =
      !earlierKey || sameContent ? [] : (earlier?.sequences ?? (await bodies.locate(namespace, earlierKey)))
    return { publication: { head, body, replaces }, bodyIsStored, obsolete }
  }

  async #build(change: Change, earlier: StoredBody | null, title: string | undefined): Promise<Body | null> {
    if (change.op === 'delete') return null
    const document = { text: change.text, title: change.title, format: change.format ?? 'text' }
    const chunksMax = this.#rules.restore ? undefined : this.#context.settings.shardChunksMax
    this.#built ??= this.#builder.build(document, earlier ? { title, body: earlier } : undefined, chunksMax)
    return this.#built
  }
}
