import { setImmediate as turn } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { ScoringQueue } from '../../aggregator/scoring-queue.ts'

const claim = (fields = {}) => ({
  tenant: 'elm',
  priority: 'normal',
  deadlineAtMs: 1000,
  costMs: 100,
  ...fields,
})
const never = new AbortController().signal

/** A queue with one thread, which is busy until `free` is called. */
function busyQueue(requestsMax = 100, now = () => 0) {
  const queue = new ScoringQueue(1, requestsMax, now)
  const order: string[] = []
  let free = () => {}
  const blocker = queue.admit(claim({ costMs: 1, tenant: 'first' }))
  blocker.run(() => new Promise((resolve) => (free = () => resolve([]))), 1, never).then(blocker.release)
  async function submit(name: string, fields = {}, slices = 1, signal = never) {
    const ticket = queue.admit(claim(fields))
    for (let slice = 0; slice < slices; slice += 1)
      await ticket.run(async () => void order.push(name), 10, signal)
    ticket.release()
  }
  return { queue, order, submit, free: () => free() }
}

test('serves by priority, then by deadline, and lets a request finish before its equal starts', async () => {
  const { order, submit, free } = busyQueue()
  const all = [
    submit('low', { priority: 'low' }),
    submit('patient', { deadlineAtMs: 9000 }),
    submit('a', {}, 2),
    submit('b', {}, 2),
    submit('high', { priority: 'high', deadlineAtMs: 9000 }),
  ]
  free()
  await Promise.all(all)
  expect(order).toEqual(['high', 'a', 'a', 'b', 'b', 'patient', 'low'])
})

test('low priority is refused rather than kept waiting', () => {
  const { queue } = busyQueue()
  const admitted = (fields = {}) => queue.admit(claim(fields)) !== null
  expect([admitted({ priority: 'low' }), admitted(), admitted(), admitted()]).not.toContain(false)
  expect(admitted({ priority: 'low' })).toBe(false)
})

test('in a burst, a request that would mostly wait has its first two slices early', async () => {
  const { order, submit, free } = busyQueue()
  const all = [
    submit('long', { costMs: 950 }, 2),
    submit('late', {}, 3),
    submit('high', { priority: 'high' }),
  ]
  free()
  await Promise.all(all)
  expect(order).toEqual(['high', 'late', 'late', 'long', 'long', 'late'])
})

test('under overload it is refused instead, until soon after the flood has ended', () => {
  let nowMs = 0
  const { queue } = busyQueue(10_000, () => nowMs)
  const admitted = (fields = {}) => queue.admit(claim({ deadlineAtMs: nowMs + 1000, ...fields })) !== null
  const flood = Array.from({ length: 1000 }, () => admitted())
  expect(flood.lastIndexOf(true)).toBeLessThan(25)
  expect(admitted({ priority: 'high' })).toBe(true)
  nowMs = 500
  expect(admitted()).toBe(false)
  nowMs = 1500
  expect(admitted()).toBe(true)
})

test('under overload, a flooding tenant is refused a wait that would cut its rerank, and others are not', () => {
  const queue = new ScoringQueue(1, 100, () => 0)
  for (let round = 0; round < 3; round += 1) queue.admit(claim({ costMs: 1000 })).release()
  expect(queue.admit(claim({ costMs: 100 }))).not.toBeNull()
  expect(queue.admit(claim({ costMs: 1000 }))).toBeNull()
  expect(queue.admit(claim({ costMs: 1000, tenant: 'oak' }))).not.toBeNull()
})

test("a quiet tenant goes ahead of another's flood", async () => {
  const { order, submit, free } = busyQueue()
  const all = [...Array.from({ length: 9 }, () => submit('flood')), submit('quiet', { tenant: 'oak' })]
  free()
  await Promise.all(all)
  expect(order.indexOf('quiet')).toBe(1)
})

test('holds a bounded number of requests however cheap they are, the last places for high priority', () => {
  const { queue } = busyQueue(10)
  for (let round = 0; round < 20; round += 1) queue.admit(claim({ costMs: 0 }))
  expect(queue.length).toBe(9)
  for (let round = 0; round < 20; round += 1) queue.admit(claim({ costMs: 0, priority: 'high' }))
  expect(queue.length).toBe(10)
})

test('abandoned work never runs, and a failed slice frees its thread', async () => {
  const { queue, order, submit, free } = busyQueue()
  const caller = new AbortController()
  const abandoned = submit('abandoned', {}, 1, caller.signal)
  caller.abort(new Error('gone'))
  await expect(abandoned).rejects.toThrow('gone')
  const failing = queue.admit(claim()).run(() => Promise.reject(new Error('broken')), 1, never)
  free()
  await expect(failing).rejects.toThrow('broken')
  await submit('next')
  await turn()
  expect(order).toEqual(['next'])
})
