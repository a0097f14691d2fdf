import { describe, expect, it } from 'vitest'
import { CircuitBreaker } from '../../shared/base/resilience/circuit-breaker.ts'
import { LatencyWindow } from '../../shared/base/resilience/latency-window.ts'
import { RetryBudget } from '../../shared/base/resilience/retry-budget.ts'
import { TokenBucket } from '../../shared/base/resilience/token-bucket.ts'

const SLOW_MS = 500

function setUp() {
  const time = { ms: 0 }
  const now = () => time.ms
  const breaker = new CircuitBreaker(now)
  const calls = (count, verdict, ms = 0) => {
    for (let call = 0; call < count; call++) {
      const started = breaker.begin(SLOW_MS)
      time.ms += ms
      started[verdict]()
    }
  }
  return { time, now, breaker, calls }
}

describe('circuit breaker', () => {
  it.each([
    ['failed', 0],
    ['succeeded', SLOW_MS],
    ['abandoned', SLOW_MS],
  ])('opens on the third call that %s after %d ms', (verdict, ms) => {
    const { breaker, calls } = setUp()
    calls(2, verdict, ms)
    expect(breaker.state).toBe('closed')
    calls(1, verdict, ms)
    expect(breaker.begin(SLOW_MS)).toBeNull()
  })

  it('ignores callers that give up early, and a minority of failures', () => {
    const { breaker, calls } = setUp()
    calls(20, 'abandoned', 5)
    for (let round = 0; round < 20; round++) {
      calls(2, 'succeeded')
      calls(1, 'failed')
    }
    expect(breaker.state).toBe('closed')
  })

  it('lets one probe through at a time, even when a probe never reports', () => {
    const { time, breaker, calls } = setUp()
    calls(3, 'failed')
    time.ms += 2000
    expect(breaker.begin(SLOW_MS)).not.toBeNull()
    expect(breaker.begin(SLOW_MS)).toBeNull()
    time.ms += 2000
    calls(1, 'failed')
    expect(breaker.state).toBe('open')
    time.ms += 2000
    calls(1, 'succeeded')
    expect(breaker.state).toBe('closed')
  })

  it('is not closed by a call that began before it opened', () => {
    const { breaker, calls } = setUp()
    const early = breaker.begin(SLOW_MS)
    calls(3, 'failed')
    early.succeeded()
    expect(breaker.state).toBe('open')
  })
})

it('holds retries to a share of first attempts', () => {
  const budget = new RetryBudget(() => 0, { share: 0.25, burst: 2 })
  let retries = 0
  for (let attempt = 0; attempt <= 100; attempt++) {
    budget.recordFirstAttempt()
    if (budget.tryRetry()) retries += 1
  }
  expect(retries).toBe(2 + 25)
})

it('refills a token bucket with time, up to its burst', () => {
  const { time, now } = setUp()
  const bucket = new TokenBucket(now, 10, 2)
  const take = () => [bucket.tryTake(), bucket.tryTake(), bucket.tryTake()]
  expect(take()).toEqual([true, true, false])
  expect(bucket.msUntilNext()).toBe(100)
  time.ms += 60_000
  expect(take()).toEqual([true, true, false])
})

it('forgets old latencies', () => {
  const { time, now } = setUp()
  const window = new LatencyWindow(now, 1000)
  for (let ms = 1; ms <= 20; ms++) window.record(ms)
  expect(window.quantile(0.95)).toBe(19)
  time.ms += 1001
  expect(window.quantile(0.95)).toBeUndefined()
})
