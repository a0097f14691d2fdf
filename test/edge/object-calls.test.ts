// Local workerd has no jurisdictions and raises none of these errors, so the namespace is a stand-in.
import { expect, it, vi } from 'vitest'
import { directoryStub, isConfigured, placementOfDirectory } from '../../worker/replica/environment.ts'
import { requireObjectsStart } from '../../worker/replica/object-calls.ts'

vi.spyOn(console, 'error').mockImplementation(() => {})

const site = { region: 'eu', replica: 0 }
const servers = ['ws://127.0.0.1:1']
const failure = (properties) => Object.assign(new Error('internal error'), properties)
const idOf = (text) => ({ text, equals: (other) => other.text === text })

/** Each new stub throws the next of `failures` for good, as a broken one does. */
function environment(replica, failures = []) {
  const namespace = (jurisdiction) => ({
    jurisdiction: namespace,
    idFromName: (name) => idOf(`${jurisdiction} ${name}`),
    get() {
      const error = failures.shift()
      const reply = async (given) => (error ? Promise.reject(error) : given)
      return { warm: reply, ping: reply }
    },
  })
  return {
    NEARSIDE_REPLICA: { regions: { eu: { servers } }, ...replica },
    DIRECTORY: namespace(),
  }
}

it.each([
  [[{ retryable: true }], site, 0],
  [[{ retryable: true }, { retryable: true }, {}], [503, 'unavailable'], 1],
  [[{ retryable: true, overloaded: true }, {}], [503, 'overloaded'], 1],
  [[{}, {}], [503, 'unavailable'], 1],
])('answers a call whose stubs fail with %j by %j', async (kinds, outcome, unused) => {
  const failures = kinds.map(failure)
  const reply = directoryStub(environment({}, failures), site).warm(site)
  expect(await reply.catch(({ status, code }) => [status, code])).toEqual(outcome)
  expect(failures).toHaveLength(unused)
})

it('is not ready until an object that failed starts again', async () => {
  await expect(directoryStub(environment({}, [failure(), failure()]), site).warm(site)).rejects.toThrow()
  await expect(requireObjectsStart()).rejects.toMatchObject({ status: 503 })
  await requireObjectsStart()
})

it.each([
  [undefined, 'eu'],
  ['eu', undefined],
  ['eu', 'fedramp'],
])(
  'knows a directory of the jurisdiction %s, and where its shards are, after a change to %s',
  (before, now) => {
    const envIn = (jurisdiction) => environment({ regions: { eu: { servers, jurisdiction } } })
    const id = idOf(`${before} eu/0/directory`)
    expect([isConfigured(envIn(before), id, site), isConfigured(envIn(now), id, site)]).toEqual([true, false])
    expect(placementOfDirectory(envIn(now), id, site)).toEqual({ jurisdiction: before })
  },
)
