// The real edge app on a virtual clock, with a scripted model, index and network: for timing and faults.
import { exportJWK, generateKeyPair, SignJWT } from 'jose'
import { createEdge } from '../../../worker/http/app.ts'
import { VirtualClock } from './virtual-clock.ts'

globalThis.IdentityTransformStream = TransformStream

const { publicKey, privateKey } = await generateKeyPair('ES256')
const jwks = { keys: [{ ...(await exportJWK(publicKey)), kid: 'test' }] }

/** With these, a query costs 10 ms to embed and 2 ms to search, as it does in the script below. */
const COSTS = { embedBaseMs: 9, embedTokenMs: 0.25, searchMs: 2 }
export const CAPACITY_PER_SECOND = 1000 / 12
export const KETTLE = 'Descale the kettle with citric acid once a month.'

export function sign(claims = {}, expiry = '1h') {
  return new SignJWT({ tenant: 'acme', scope: 'query', ...claims })
    .setProtectedHeader({ alg: 'ES256', kid: 'test' })
    .setExpirationTime(expiry)
    .sign(privateKey)
}

export function candidate(id, text, score = 0.9) {
  return { id: `${id}#0`, documentId: id, version: 1, score, headings: [], text, metadata: {} }
}

const identityOf = (fingerprint) => ({ name: 'scripted', fingerprint, pooling: 'mean', dimension: 2 })

function scriptedModel(world, clock, fingerprint) {
  return {
    identity: identityOf(fingerprint),
    bytes: 1000,
    ready: async (input) => input,
    tokenizer: { count: () => 1 },
    tokenize: (text) => ({ ids: new Int32Array(4), truncated: text.length > 1000 }),
    async embed({ ids, truncated }) {
      world.embeds += 1
      clock.compute(world.embedMs)
      return { vector: Float32Array.of(0.6, 0.8), tokens: ids.length, truncated }
    },
  }
}

function scriptedRetriever(world, clock, region) {
  const search = async (tenant, query, freshness) => {
    await clock.io(world.searchDelayMs)
    clock.compute(2)
    world.searches.push({ tenant, region, query, freshness })
    const { revision, stale, leftOut } = world
    const candidates = query.knownRevision === revision ? null : world.candidates(tenant).slice(0, query.topK)
    const ranks = query.explain ? world.ranks : undefined
    return { candidates, ranks, revision, stalenessMs: 0, stale, leftOut, cold: false }
  }
  return {
    async open(tenant) {
      if (world.openDelayMs > 0) await clock.io(world.openDelayMs)
      return {
        model: identityOf(world.fingerprint(tenant)),
        search: (...asked) => search(tenant, ...asked),
        read: async (ranges) =>
          ranges.map((range) =>
            world.candidates(tenant).filter((one) => one.documentId === range.documentId),
          ),
      }
    },
    warm: async () => {},
  }
}

export async function simulateEdge(
  settings = {},
  { frozen = false, env: moreEnv = {}, clock = new VirtualClock({ frozen }) } = {},
) {
  const world = {
    ...{ embedMs: 10, loadMs: 0, openDelayMs: 0, searchDelayMs: 0, revision: '1', stale: false },
    ...{ embeds: 0, loads: [], searches: [], loadError: undefined },
    fingerprint: () => 'f1',
    candidates: () => [candidate('kettle', KETTLE), candidate('fern', 'Water the fern on Sundays.', 0.2)],
  }
  const handler = createEdge({
    clock,
    async loadModel(_assets, fingerprint) {
      world.loads.push(fingerprint)
      await clock.io(world.loadMs)
      if (world.loadError) throw world.loadError
      return scriptedModel(world, clock, fingerprint)
    },
    retriever: (_env, _request, { region }) => scriptedRetriever(world, clock, region),
    playground: () => new Response('playground'),
  })
  const env = {
    NEARSIDE_EDGE: { region: 'eu', auth: { jwks }, costs: COSTS, logLevel: 'silent', ...settings },
    NEARSIDE_TIER_SECRET: 'a-secret-between-tiers',
    ...moreEnv,
  }
  const fetch = (request) => handler.fetch(request, env, { waitUntil() {} })

  /** Starts a request; `clock.run` lets it finish. A token is checked in real time, so use `login` first. */
  const send = async (
    path,
    body,
    { token = defaultToken, headers = {}, cf, signal, sentAtMs = clock.trueMs } = {},
  ) => {
    const request = new Request(`http://edge.test${path}`, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
    })
    const response = await fetch(Object.assign(request, { cf }))
    const text = await response.text()
    const json = response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : undefined
    const steps = json?.metrics?.degraded.map(({ stage, reason }) => `${stage}:${reason}`)
    return {
      status: response.status,
      headers: response.headers,
      text,
      json,
      steps,
      ms: clock.trueMs - sentAtMs,
    }
  }
  const login = async (claims, expiry) => {
    const token = await sign(claims, expiry)
    await send('/v1/search', {}, { token })
    return token
  }
  const defaultToken = await login()
  const call = (...args) => clock.run(send(...args))

  /** Open arrivals, evenly spaced: each is timed from when it was sent, however late the edge reads it. */
  const offer = (perSecond, seconds, bodyOf, options = {}) => {
    const startMs = clock.trueMs
    const arrivals = Array.from({ length: Math.round(perSecond * seconds) }, async (_, at) => {
      const offsetMs = (at * 1000) / perSecond
      await clock.io(offsetMs)
      return send(options.path ?? '/v1/search', bodyOf(at), { ...options, sentAtMs: startMs + offsetMs })
    })
    return Promise.all(arrivals)
  }
  const warm = () => call('/v1/search', { query: 'warm up', cache: false })
  return { clock, world, fetch, send, call, login, offer, warm }
}
