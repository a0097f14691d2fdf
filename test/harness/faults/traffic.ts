// The two writers and the reader.
import { setTimeout as sleep } from 'node:timers/promises'
import { STREAMS } from '../../../ingest/stores/streams.ts'
import { changesSubject } from '../../../shared/wire/subjects.ts'
import { eventually } from '../fleet.ts'
import { type Floor, Model, type View } from './model.ts'
import { type Rig, request } from './rig.ts'
import { COMMON_WORD, pick, type Step, TENANTS } from './workload.ts'

const BATCH_MAX = 8
const READ_PAUSE_MS = 40

interface Mark {
  floor: Floor
  writeToken?: string
}

export class Traffic {
  readonly model = new Model()
  /** What went wrong. Refusals and broken connections are not in here: they are counted, and tried again. */
  readonly violations: string[] = []
  readonly counts = {
    searches: 0,
    searchesWithToken: 0,
    searchesRefused: 0,
    writesRetried: 0,
    redelivered: 0,
    switches: 0,
    exports: 0,
  }
  /** The files that were damaged. */
  readonly damaged: string[] = []
  /** The texts that ingest reported lost. */
  readonly losses: Array<{ tenant: string; id: string }> = []
  readonly acknowledged: Step[] = []
  readonly shelves = new Set<number>([0])
  readonly #marks = new Map<string, Mark>()
  readonly #writers = { http: Promise.resolve(), nats: Promise.resolve() }

  constructor(
    readonly rig: Rig,
    readonly random: () => number,
  ) {}

  /** Queues the steps behind each writer's earlier ones, and resolves once all are acknowledged. */
  async write(steps: Step[]) {
    for (const { shelf } of steps) this.shelves.add(shelf)
    const of = (writer: string) => steps.filter((step) => step.writer === writer)
    this.#writers.http = this.#writers.http.then(() => this.#postAll(of('http')))
    this.#writers.nats = this.#writers.nats.then(async () => {
      for (const step of of('nats')) await this.publish(step, `change-${step.serial}`)
    })
    await Promise.all(Object.values(this.#writers))
  }

  async #postAll(steps: Step[]) {
    while (steps.length > 0) {
      const batch = steps.splice(0, 1 + Math.floor(this.random() * BATCH_MAX))
      const byTenant = TENANTS.map(
        (tenant) => [tenant, batch.filter((step) => step.tenant === tenant)] as const,
      )
      await Promise.all(byTenant.map(([tenant, own]) => own.length > 0 && this.post(tenant, own)))
    }
  }

  /** Calls either ingest process until one accepts, or answers with one of the `expected` statuses. */
  async callIngest(tenant: string, path: string, body?: object, method?: string, expected: number[] = []) {
    let attempts = 0
    const reply = await eventually(`ingest accepts ${path}`, async () => {
      if (attempts++ > 0 && body) this.counts.writesRetried += 1
      const { url } = pick(this.random, this.rig.ingests).service.about
      const reply = await request(`${url}${path}`, this.rig.tokens[tenant], body, method)
      if (reply.status < 300 || expected.includes(reply.status)) return reply
      if (reply.status !== 503) this.violations.push(`error: ${path} answered ${JSON.stringify(reply.body)}`)
      throw new Error(reply.body.detail)
    })
    return reply.body
  }

  async post(tenant: string, steps: Step[]): Promise<Mark> {
    const floor = this.model.floor(tenant)
    this.model.send(steps)
    const { results, writeToken } = await this.callIngest(tenant, '/v1/changes', {
      changes: steps.map(({ change }) => change),
    })
    for (const { status, error } of results)
      if (status === 'rejected') this.violations.push(`rejected: ${error.detail}`)
    for (const step of steps) if (step.serial > (floor.get(step.id)?.serial ?? 0)) floor.set(step.id, step)
    this.#acknowledge(steps)
    this.#marks.set(tenant, { floor, writeToken })
    return { floor, writeToken }
  }

  /** Resolves once all that was acknowledged is applied too. */
  async applied(tenant: string): Promise<Mark> {
    const mark = await this.post(tenant, [])
    const url = () => `${pick(this.random, this.rig.ingests).service.about.url}/v1/changes`
    const isApplied = async () =>
      (await request(url(), this.rig.tokens[tenant], { changes: [] })).status === 200
    await eventually(`${tenant} has no write waiting`, isApplied)
    return mark
  }

  noteLoss(tenant: string, id: string | undefined) {
    if (id === undefined || !this.damaged.some((what) => what.includes(STREAMS.bodies)))
      this.violations.push(`lost: ${id ?? 'something'} is reported lost, though a copy was whole (${tenant})`)
    else if (!this.losses.some((loss) => loss.tenant === tenant && loss.id === id))
      this.losses.push({ tenant, id })
  }

  /** A document may be absent while its text is reported lost. It may never be an older one. */
  excuses(violation: string) {
    return this.losses.some(
      ({ tenant, id }) =>
        violation.startsWith(`lost: ${id} is missing,`) && violation.includes(`(${tenant},`),
    )
  }

  /** `msgID` keeps a retry from landing behind later changes, as a pipeline without versions must ensure. */
  async publish(step: Step, msgID?: string) {
    this.model.send([step])
    let attempts = 0
    const stored = await eventually('NATS accepts a change', () => {
      if (attempts++ > 0) this.counts.writesRetried += 1
      return this.rig.publisher.publish(changesSubject(step.tenant), JSON.stringify(step.change), { msgID })
    })
    this.#acknowledge([step])
    return stored
  }

  #acknowledge(steps: Step[]) {
    this.model.acknowledge(steps)
    this.acknowledged.push(...steps)
  }

  /** Lists a shelf at an edge. Null if the edge refused, or did not answer. */
  async look(url: string, view: View, options: object): Promise<string[] | null> {
    const body = { query: COMMON_WORD, mode: 'keyword', topK: 100, filter: { shelf: view.shelf }, ...options }
    const reply = await request(`${url}/v1/search`, this.rig.tokens[view.tenant], body).catch(() => null)
    if (reply === null || reply.status === 503) return null
    if (reply.status !== 200) return [`error: a search answered ${JSON.stringify(reply.body)}`]
    return this.model.faultsIn(view, reply.body.candidates)
  }

  /** Searches one edge until `signal` aborts, half of the time with the newest write's token. */
  async read({ region, service }: Rig['edges'][number], signal: AbortSignal) {
    while (!signal.aborted) {
      const tenant = pick(this.random, TENANTS)
      const { floor, writeToken }: Mark = (this.random() < 0.5 && this.#marks.get(tenant)) || {
        floor: new Map(),
      }
      const shelf = pick(this.random, [0, pick(this.random, [...this.shelves])])
      const faults = await this.look(
        service.about.url,
        { tenant, region, shelf, floor },
        { writeToken, budgetMs: 1500 },
      )
      this.counts[faults === null ? 'searchesRefused' : 'searches'] += 1
      if (faults !== null && writeToken) this.counts.searchesWithToken += 1
      this.violations.push(...(faults ?? []))
      await sleep(READ_PAUSE_MS)
    }
  }
}
