// `npm run bench -- stalls` tries every request. These are the ones that compare-and-set alone does not cover.
import { afterAll, beforeAll, expect, test } from 'vitest'
import { startSweep } from '../harness/faults/stall-sweep.ts'

let sweep: Awaited<ReturnType<typeof startSweep>>

beforeAll(async () => {
  sweep = await startSweep()
})
afterAll(() => sweep?.close())

test.each([
  ['a write, then newer writes', /^nearside\.body/],
  ['a write, then deleting the tenant', /^nearside\.head/],
  ['a rebuild, then newer writes', /CONSUMER\.CREATE/],
  ['a rebuild, then newer writes', /INFO\.NEARSIDE_BODIES/],
  ['deleting the tenant, then writing to it', /PURGE\.NEARSIDE_HEADS/],
  ['deleting the tenant, then writing to it', /PURGE\.NEARSIDE_BODIES/],
] as const)('in %s, a process that froze before %s does no harm on waking', async (scenario, request) => {
  expect(await sweep.stallAt(scenario, 1, (subject) => request.test(subject))).toEqual([])
})
