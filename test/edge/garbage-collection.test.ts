import { afterEach, expect, it, vi } from 'vitest'
import { GarbageCollection } from '../../worker/runtime/garbage-collection.ts'

afterEach(() => vi.unstubAllGlobals())

async function eventsAfter(requests, { exposed }) {
  const events = []
  vi.stubGlobal('scheduler', { wait: async () => events.push('yield') })
  vi.stubGlobal('gc', exposed ? () => events.push('collect') : undefined)
  const garbage = new GarbageCollection()
  for (let request = 0; request < requests; request++) await garbage.afterRequest()
  return events
}

it('collects once in 2,000 requests, after letting the response leave', async () => {
  expect(await eventsAfter(1999, { exposed: true })).toEqual([])
  expect(await eventsAfter(4000, { exposed: true })).toEqual(['yield', 'collect', 'yield', 'collect'])
})

it('does nothing where the runtime exposes no collector', async () => {
  expect(await eventsAfter(4000, { exposed: false })).toEqual([])
})
