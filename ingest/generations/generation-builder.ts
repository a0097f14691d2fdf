import type { Generation } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import { type IngestContext, openBodyBuilder } from '../context.ts'
import type { BodyBuilder } from '../embedding/body-builder.ts'
import { GenerationLogs, type Publication } from '../logs/generation-logs.ts'
import { fieldBytesOf } from '../logs/shard-size.ts'
import type { BodyNamespace } from '../stores/bodies.ts'
import type { Body } from '../stores/body-codec.ts'
import type { AllowedRegions, Head } from '../stores/heads.ts'
import type { Fence } from '../stores/streams.ts'
import { liveGenerations, type TenantRecord } from '../stores/tenants.ts'

// Documents in memory at once; each may be 8 MiB of text.
const GROUP_MAX = 16

interface Sent {
  content: string
  regions: AllowedRegions
  chunks: number
  fieldBytes: number
}

/** Fills a new generation's logs from the heads, while writes to the old one go on. */
export class GenerationBuilder {
  readonly logs: GenerationLogs
  readonly #context: IngestContext
  readonly #tenant: string
  readonly #source: BodyNamespace
  readonly #signal: AbortSignal
  readonly #sent = new Map<string, Sent>()
  /** Heads to copy again once no write is under way. Null when bodies can be stored at any time. */
  #postponed: Map<string, Head> | null
  #builder: Promise<BodyBuilder> | undefined
  #revision = 0

  constructor(context: IngestContext, record: TenantRecord, generation: Generation, signal: AbortSignal) {
    const { tenant } = record
    const [active = generation, ...others] = liveGenerations(record)
    this.logs = GenerationLogs.create(context.core, tenant, generation)
    this.#context = context
    this.#tenant = tenant
    this.#source = { tenant, fingerprint: active.model.fingerprint }
    // A standby's body is stored just after the commit, and two writers of one body could mix its parts.
    const shared = others.some(({ model }) => model.fingerprint === generation.model.fingerprint)
    this.#postponed = shared ? new Map() : null
    this.#signal = signal
  }

  get #target(): BodyNamespace {
    return { tenant: this.#tenant, fingerprint: this.logs.generation.model.fingerprint }
  }

  /** Copies every head written since the last call. */
  async catchUp(): Promise<void> {
    const group = new Map<string, Head>()
    for await (const { value, revision } of this.#context.core.heads.scan(this.#tenant, this.#revision)) {
      group.set(value.id, value)
      this.#revision = revision
      if (group.size < GROUP_MAX) continue
      await this.#copy([...group.values()])
      group.clear()
    }
    await this.#copy([...group.values()])
  }

  /** Call with no write under way. The generation is then whole up to `watermark`. */
  async finish(watermark: Position, fence: Fence): Promise<void> {
    await this.catchUp()
    const postponed = [...(this.#postponed?.values() ?? [])]
    this.#postponed = null
    while (postponed.length > 0) await this.#copy(postponed.splice(0, GROUP_MAX))
    await this.#context.core.heads.requireReadable(this.#tenant, this.#sent.keys())
    await this.logs.publish([], watermark, this.#revision)
    const keys = [...this.#sent].map(([id, { content }]) => ({ id, content }))
    await this.#context.core.bodies.keepOnly(this.#target, keys, fence)
  }

  async #copy(heads: Head[]): Promise<void> {
    this.#signal.throwIfAborted()
    const publications = await Promise.all(
      heads.map(
        async (head): Promise<Publication> => ({
          head,
          body: await this.#bodyOf(head),
          replaces: this.#sent.get(head.id) ?? null,
        }),
      ),
    )
    this.#signal.throwIfAborted()
    await this.logs.publish(publications, null)
    for (const { head, body } of publications) {
      if (head.document === null || body === null) this.#sent.delete(head.id)
      else
        this.#sent.set(head.id, {
          content: head.document.content,
          regions: head.regions,
          chunks: body.chunks.length,
          fieldBytes: fieldBytesOf(head.id, head.document.metadata),
        })
    }
  }

  async #bodyOf(head: Head): Promise<Body | null> {
    this.#postponed?.delete(head.id)
    if (head.document === null) return null
    const { bodies } = this.#context.core
    const { content, title, format } = head.document
    const key = { id: head.id, content }
    const ready = await bodies.get(this.#target, key)
    if (ready !== null) return ready
    if (this.#postponed?.set(head.id, head)) return null
    const source = await bodies.get(this.#source, key)
    if (source === null) return this.#reportIfLost(head)
    this.#builder ??= openBodyBuilder(this.#context, this.#tenant, this.logs.generation.model, this.#signal)
    // A document that the new model cannot chunk fails the build: switching would lose its text.
    const body = await (await this.#builder).build({ text: source.text, title, format })
    await bodies.put(this.#target, key, body)
    return body
  }

  /** Usually a write has just replaced the body, and its head is still to come. */
  async #reportIfLost(head: Head): Promise<null> {
    const { heads, rejections } = this.#context.core
    if ((await heads.get(this.#tenant, head.id))?.value.position === head.position) {
      const detail = "The document's stored text is lost or damaged; write it again, or delete it."
      await rejections.add(`lost-${head.position}`, {
        tenant: this.#tenant,
        id: head.id,
        code: 'corrupt_data',
        detail,
      })
    }
    return null
  }
}
