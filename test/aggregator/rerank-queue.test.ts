import { setImmediate as tick } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { RerankQueue } from '../../aggregator/rerank-queue.ts'

const never = new AbortController().signal

/** One thread, which reads 100 tokens a pair and is busy until `free` is called. Until it has measured, a token is 0.5 ms. */
function busyQueue(requestsMax = 100) {
  const clock = { nowMs: 0, pairMs: 50 }
  const order = []
  let free = (_?: unknown) => {}
  const freed = new Promise((resolve) => {
    free = resolve
  })
  async function score(name) {
    await freed
    if (name === 'broken') throw new Error('broken')
    if (name !== 'first') order.push(name)
    clock.nowMs += clock.pairMs
    return [{ score: 0, tokens: 100, truncated: false }]
  }
  const queue = new RerankQueue({ concurrency: 1, score }, requestsMax, () => clock.nowMs)
  function submit(name, fields = {}, pairs = 1) {
    const job = {
      tenant: 'elm',
      priority: 'normal',
      deadlineAtMs: clock.nowMs + 60_000,
      signal: never,
      ...fields,
    }
    return queue.run(job, pairs * 100, { queueWaitMs: 0, computeMs: 0 }, async (model) => {
      for (let pair = 0; pair < pairs; pair += 1) await model.score(name, ['text'])
      return { pairs }
    })
  }
  submit('first', { tenant: 'first', deadlineAtMs: 500 })
  return { queue, clock, order, submit, free }
}

test('serves by priority, then by deadline, and lets a request finish before its equal starts', async () => {
  const { order, submit, free } = busyQueue()
  const all = [
    submit('low', { priority: 'low' }),
    submit('later', { deadlineAtMs: 90_000 }),
    submit('a', {}, 2),
    submit('b', {}, 2),
    submit('high', { priority: 'high', deadlineAtMs: 90_000 }),
  ]
  free()
  await Promise.all(all)
  expect(order).toEqual(['high', 'a', 'a', 'b', 'b', 'later', 'low'])
})

test('of a flood, those that fit are read whole and in time, and the rest are refused before any work', async () => {
  const { clock, order, submit, free } = busyQueue()
  const flood = Array.from({ length: 1000 }, () => submit('flood', { deadlineAtMs: 10_050 }, 20))
  expect(new Set(await Promise.all(flood.slice(10)))).toEqual(new Set(['overloaded']))
  expect(order).toEqual([])
  free()
  expect(await Promise.all(flood.slice(0, 10))).toEqual(Array(10).fill({ pairs: 20 }))
  expect(clock.nowMs).toBe(10_050)
  expect(await submit('after')).toEqual({ pairs: 1 })
})

test('what could not be done in time even alone is refused for its deadline', async () => {
  expect(await busyQueue().submit('long', { deadlineAtMs: 499 }, 10)).toBe('deadline')
})

test("a quiet tenant, and high priority, go ahead of another's flood", async () => {
  const { order, submit, free } = busyQueue(10)
  const flood = Array.from({ length: 20 }, () => submit('flood'))
  const others = [submit('quiet', { tenant: 'oak' }), submit('high', { priority: 'high' })]
  free()
  const results = await Promise.all([...flood, ...others])
  expect(results.filter((result) => result === 'overloaded')).toHaveLength(11)
  expect(order.slice(0, 3)).toEqual(['high', 'flood', 'quiet'])
})

test('a stall is forgotten within two seconds', async () => {
  const { clock, submit, free } = busyQueue()
  clock.pairMs = 30_000
  free()
  await tick()
  clock.pairMs = 50
  expect(await submit('next', { deadlineAtMs: clock.nowMs + 1000 })).toBe('deadline')
  clock.nowMs += 2000
  expect(await submit('next', { deadlineAtMs: clock.nowMs + 1000 })).toEqual({ pairs: 1 })
})

test('abandoned work never runs, and a failed pair frees its thread', async () => {
  const { order, submit, free } = busyQueue()
  const caller = new AbortController()
  const abandoned = submit('abandoned', { signal: caller.signal })
  caller.abort(new Error('gone'))
  await expect(abandoned).rejects.toThrow('gone')
  const failing = submit('broken')
  free()
  await expect(failing).rejects.toThrow('broken')
  await submit('next')
  expect(order).toEqual(['next'])
})
