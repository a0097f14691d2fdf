import type { Generation } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import { type IngestContext, openBodyBuilder } from '../context.ts'
import { type BodyBuilder, contentOf } from '../embedding/body-builder.ts'
import type { TenantState } from '../generations/tenant-state.ts'
import { GenerationLogs, type Publication } from '../logs/generation-logs.ts'
import type { BodyNamespace } from '../stores/bodies.ts'
import { isBrokerError } from '../stores/broker-error.ts'
import { liveGenerations } from '../stores/tenants.ts'

interface Embedded {
  publication: Publication
  /** Messages of the body that it replaces. */
  obsolete: number[]
}

/** The logs of every generation that an edge may serve. A write is published to all before it counts as applied. */
export class TenantLogs {
  readonly #context: IngestContext
  readonly #state: TenantState
  readonly #signal: AbortSignal
  readonly #active: GenerationLogs
  readonly #others: readonly GenerationLogs[]
  readonly #builders = new Map<string, Promise<BodyBuilder>>()

  private constructor(
    context: IngestContext,
    state: TenantState,
    signal: AbortSignal,
    logs: GenerationLogs[],
  ) {
    this.#context = context
    this.#state = state
    this.#signal = signal
    this.#active = logs[0]
    this.#others = logs.slice(1)
  }

  /** Null when the active generation is missing, or a log of it is lost. Any other that is lost is dropped. */
  static async open(
    context: IngestContext,
    state: TenantState,
    signal: AbortSignal,
  ): Promise<TenantLogs | null> {
    const { core } = context
    const { tenant, coreId } = state.record
    const generations = liveGenerations(state.record)
    const opened = await Promise.all(
      generations.map((generation) =>
        coreId === core.id ? GenerationLogs.open(core, tenant, generation) : null,
      ),
    )
    const lost = generations.filter((_, at) => at > 0 && opened[at] === null)
    if (lost.length > 0) await state.drop(lost)
    const whole = opened.filter((logs) => logs !== null)
    return opened[0] ? new TenantLogs(context, state, signal, whole) : null
  }

  /** The active generation. */
  get generation(): Generation {
    return this.#active.generation
  }

  get decidedThrough(): Position {
    return Math.max(...[this.#active, ...this.#others].map((logs) => logs.decidedThrough))
  }

  /** Chunks in the generation's fullest shard. */
  fullestShard(generationId: string | undefined): number {
    return this.#others.find(({ generation }) => generation.id === generationId)?.fullestShard ?? 0
  }

  /** Only the active generation refuses a write: the one before it may have been replaced for being full. */
  hasRoom(...question: Parameters<GenerationLogs['hasRoom']>): boolean {
    return this.#active.hasRoom(...question)
  }

  async publish(
    publications: readonly Publication[],
    watermark: Position,
    headRevision?: number,
  ): Promise<void> {
    const live = new Set(liveGenerations(this.#state.record).map(({ id }) => id))
    const byModel = new Map<string, GenerationLogs[]>()
    for (const logs of [this.#active, ...this.#others]) {
      const { id, model } = logs.generation
      if (live.has(id)) byModel.set(model.fingerprint, [...(byModel.get(model.fingerprint) ?? []), logs])
    }
    const [own, ...others] = byModel.values()
    await Promise.all(own.map((logs) => logs.publish(publications, watermark, headRevision)))
    for (const group of others) await this.#publishEmbedded(group, publications, watermark, headRevision)
  }

  /** For generations of another model than the active one's. If that model fails, they go, and the write stands. */
  async #publishEmbedded(
    group: GenerationLogs[],
    publications: readonly Publication[],
    watermark: Position,
    headRevision: number | undefined,
  ): Promise<void> {
    const generations = group.map(({ generation }) => generation)
    let embedded: Embedded[]
    try {
      embedded = await Promise.all(
        publications.map((publication) => this.#embed(publication, generations[0])),
      )
    } catch (error) {
      if (this.#signal.aborted || isBrokerError(error)) throw error
      return this.#state.drop(generations, error)
    }
    const own = embedded.map(({ publication }) => publication)
    await Promise.all(group.map((logs) => logs.publish(own, watermark, headRevision)))
    await Promise.all(embedded.map(({ obsolete }) => this.#context.core.bodies.remove(obsolete)))
  }

  async #embed({ head, body: original }: Publication, generation: Generation): Promise<Embedded> {
    const { bodies } = this.#context.core
    const { id, document, previous } = head
    const namespace: BodyNamespace = {
      tenant: this.#state.record.tenant,
      fingerprint: generation.model.fingerprint,
    }
    const earlierKey = previous && { id, content: previous.content }
    const earlier = earlierKey && (await bodies.get(namespace, earlierKey))
    const replaces = previous && {
      regions: previous.regions,
      chunks: earlier?.chunks.length ?? 0,
      fieldBytes: previous.fieldBytes ?? 0,
    }
    const sameContent = previous?.content === document?.content
    const obsolete =
      !earlierKey || sameContent ? [] : (earlier?.sequences ?? (await bodies.locate(namespace, earlierKey)))
    if (document === null || original === null)
      return { publication: { head, body: null, replaces }, obsolete }
    if (sameContent && earlier) return { publication: { head, body: earlier, replaces }, obsolete }

    const { title, format, content } = document
    // A vector covers the title too, so earlier ones can be reused only if that is unchanged.
    const reusable = earlier && contentOf({ text: earlier.text, title, format }) === previous?.content
    const builder = await this.#builderFor(generation)
    const body = await builder.build(
      { text: original.text, title, format },
      reusable ? { title, body: earlier } : undefined,
    )
    await bodies.put(namespace, { id, content }, body)
    return { publication: { head, body, replaces }, obsolete }
  }

  #builderFor({ model }: Generation): Promise<BodyBuilder> {
    const builder =
      this.#builders.get(model.fingerprint) ??
      openBodyBuilder(this.#context, this.#state.record.tenant, model, this.#signal)
    this.#builders.set(model.fingerprint, builder)
    return builder
  }
}
