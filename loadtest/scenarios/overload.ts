import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { TENANT } from '../../test/harness/corpus/corpus.ts'
import { runK6, type Sample } from '../k6/run.ts'
import {
  between,
  fallbacksIn,
  firstGoodSecondMs,
  isRefused,
  isServed,
  isWhole,
  latencyMs,
  ofStream,
  shareOf,
} from '../report/figures.ts'
import { number, type Report } from '../report/report.ts'
import { LLM_SCRIPT, type Rig } from '../rig/rig.ts'
import { BUDGET_MS, type Traffic } from '../traffic.ts'
import type { Scenario } from './scenario.ts'

const FLOOD = 3
const CONNECTIONS = 500
const RECOVERY_SECONDS = 6
const RESETS_AT_ONCE = 25
/** From before the request is read to after its turn at the processor. */
const RESET_AFTER_MS_MAX = 150

interface Run {
  label: string
  samples: Sample[]
  seconds: number
  capacity: number
  budgetMs: number
}

function judge({ label, samples, seconds, capacity, budgetMs }: Run, report: Report): void {
  const goodput = samples.filter(isWhole).length / seconds / capacity
  const timely = shareOf(samples.filter(isServed), ({ ms }) => ms <= budgetMs)
  report.run(label, samples, seconds)
  report.atLeast(`${label}: whole responses, of a capacity of ${number(capacity)}`, goodput, 0.7, 'share')
  report.atLeast(`${label}: served within the budget`, timely, 0.99, 'share')
}

function judgeRefusals({ label, samples, budgetMs }: Run, report: Report): void {
  const refused = samples.filter(isRefused)
  if (refused.length === 0) return
  const median = `the median is ${number(latencyMs(refused, 50))} ms`
  report.atMost(`${label}: p99 of refusals (${median})`, latencyMs(refused, 99), budgetMs, 'ms')
}

async function searchFlood(traffic: Traffic, report: Report): Promise<void> {
  const capacity = await traffic.measureCapacity('search')
  const seconds = traffic.seconds(25)
  const budgetMs = BUDGET_MS.search
  const phases = [
    { perSecond: FLOOD * capacity, seconds },
    { perSecond: capacity / 2, seconds: RECOVERY_SECONDS },
  ]
  const all = await runK6([traffic.open('search', phases, { connections: CONNECTIONS })])
  const samples = between(all, 0, seconds)
  const run = { label: `Search at ${FLOOD}× capacity`, samples, seconds, capacity, budgetMs }
  judge(run, report)
  judgeRefusals(run, report)
  const wellAtMs = firstGoodSecondMs(all, seconds * 1000, (one) => isWhole(one) && one.ms <= budgetMs)
  report.atMost(
    'Recovery, to a second with every search whole and in time',
    wellAtMs - seconds * 1000,
    2000,
    'ms',
  )
}

async function answerFlood(traffic: Traffic, report: Report, budgetMs?: number): Promise<void> {
  const label = `First token at ${FLOOD}× capacity, ${budgetMs ? `budget of ${budgetMs} ms` : 'no budget'}`
  const capacity = await traffic.measureCapacity('answer')
  const flood = { perSecond: FLOOD * capacity, seconds: traffic.seconds(25) }
  const samples = await runK6([traffic.open('answer', [flood], { budgetMs })])
  // With no budget, the LLM's time comes on top of the edge's own.
  const promisedMs = budgetMs ?? BUDGET_MS.answer + LLM_SCRIPT.firstTokenMs
  const run = { label, samples, seconds: flood.seconds, capacity, budgetMs: promisedMs }
  judge(run, report)
  judgeRefusals(run, report)
  report.note(`${label}. Degraded: ${fallbacksIn(samples)}.`)
}

async function crowd(label: string, traffic: Traffic, eager: boolean): Promise<Run> {
  const capacity = await traffic.measureCapacity('search')
  const seconds = traffic.seconds(20)
  const samples = await traffic.runClosed('search', CONNECTIONS, seconds, { eager })
  return { label, samples, seconds, capacity, budgetMs: BUDGET_MS.search }
}

async function manyConnections(traffic: Traffic, report: Report): Promise<void> {
  const patient = await crowd(`Search on ${CONNECTIONS} connections`, traffic, false)
  judge(patient, report)
  judgeRefusals(patient, report)

  const eager = await crowd('The same, ignoring Retry-After', traffic, true)
  judge(eager, report)
  const heldMs = number(latencyMs(eager.samples.filter(isRefused), 50))
  report.note(
    `Clients that ignore \`Retry-After\` are not refused quickly: their median refusal took ${heldMs} ms.`,
  )
}

async function neighbours(traffic: Traffic, report: Report): Promise<void> {
  const capacity = await traffic.capacity('search')
  const seconds = traffic.seconds(25)
  const samples = await runK6([
    traffic.open('search', [{ perSecond: FLOOD * capacity, seconds }]),
    traffic.open('search', [{ perSecond: capacity / 10, seconds }], { name: 'quiet', quiet: true }),
  ])
  const quiet = ofStream(samples, 'quiet')
  report.run('A quiet tenant beside a flood', quiet, seconds)
  report.atLeast('The quiet tenant: served whole', shareOf(quiet, isWhole), 0.99, 'share')
}

/** k6 can only close a connection politely. */
function askAndReset({ edgeUrl, tokens }: Rig, body: string): Promise<unknown> {
  const head = `POST /v1/search HTTP/1.1\r\nhost: edge\r\nauthorization: Bearer ${tokens[TENANT]}\r\n`
  return new Promise((resolve) => {
    const socket = connect(Number(new URL(edgeUrl).port), '127.0.0.1')
      .on('error', resolve)
      .on('close', resolve)
    socket.write(`${head}content-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => {
      setTimeout(() => socket.resetAndDestroy(), Math.random() * RESET_AFTER_MS_MAX)
    })
  })
}

async function resets(rig: Rig, traffic: Traffic, report: Report): Promise<void> {
  const untilMs = Date.now() + traffic.seconds(8) * 1000
  let count = 0
  const client = async (): Promise<void> => {
    for (; Date.now() < untilMs; count += 1) await askAndReset(rig, traffic.body('search'))
  }
  await Promise.all(Array.from({ length: RESETS_AT_ONCE }, client))
  const half = { perSecond: (await traffic.capacity('search')) / 2, seconds: traffic.seconds(8) }
  const samples = await runK6([traffic.open('search', [half])])
  await sleep(500)
  report.run(`Search after ${number(count)} resets`, samples, half.seconds)
  report.atLeast('After the resets: served whole', shareOf(samples, isWhole), 0.99, 'share')
  report.atMost('After the resets: requests left in flight', await rig.metric('in_flight'), 0, 'count')
}

export const overload: Scenario = {
  title: 'Overload',
  async run(rig, traffic, report) {
    await searchFlood(traffic, report)
    await manyConnections(traffic, report)
    await neighbours(traffic, report)
    await resets(rig, traffic, report)
    await answerFlood(traffic, report)
    await answerFlood(traffic, report, BUDGET_MS.answer)
  },
}
