// Sends the streams of requests that the runner planned, and logs one line for each response.
import { sleep } from 'k6'
import { SharedArray } from 'k6/data'
import execution from 'k6/execution'
import http from 'k6/http'

const TIMEOUT_SECONDS = 40
/** Lets every connection's user start before the first request is due. */
const LEAD_MS = 300
/** Between the first requests of a closed loop's connections. */
const RAMP_STEP_MS = 4

const streams = new SharedArray('streams', () => JSON.parse(open(`${__ENV.PLAN}/streams.json`)))
const requests = Object.fromEntries(
  Array.from(streams, ({ name }) => [
    name,
    new SharedArray(name, () => JSON.parse(open(`${__ENV.PLAN}/${name}.json`))),
  ]),
)

function scenarioOf({ name, url, token, connections, seconds, closed, eager }) {
  const common = {
    vus: connections,
    env: { URL: url, TOKEN: token, EAGER: eager ? 'yes' : '' },
    gracefulStop: `${TIMEOUT_SECONDS}s`,
  }
  const duration = `${Math.ceil(seconds * 1000) + LEAD_MS}ms`
  if (closed) return { ...common, exec: 'closedLoop', executor: 'constant-vus', duration }
  // k6's own open executors space arrivals evenly, which hides queueing. These follow a Poisson timetable.
  const iterations = requests[name].length
  const vus = Math.min(connections, iterations)
  const maxDuration = `${Math.ceil(seconds) + TIMEOUT_SECONDS}s`
  return { ...common, exec: 'openArrival', executor: 'shared-iterations', vus, iterations, maxDuration }
}

export const options = {
  scenarios: Object.fromEntries(Array.from(streams, (stream) => [stream.name, scenarioOf(stream)])),
  discardResponseBodies: true,
  systemTags: [],
}

export function setup() {
  const startAtMs = Date.now() + LEAD_MS
  console.log(JSON.stringify({ startAtMs }))
  return startAtMs
}

/** A stream's headers leave early, so its `done` event has the last word. */
function endingOf(events) {
  const done = events?.match(/^event: done\ndata: (.*)$/m)?.[1]
  if (done === undefined) return {}
  const { generator, metrics } = JSON.parse(done)
  const steps = metrics.degraded.map(({ stage, reason }) => `${stage}:${reason}`)
  return { generator, degraded: steps.join(', ') || undefined }
}

function send(body, atMs, lateMs) {
  const isAnswer = __ENV.URL.endsWith('/answer')
  const response = http.post(__ENV.URL, body, {
    headers: {
      authorization: `Bearer ${__ENV.TOKEN}`,
      'content-type': 'application/json',
      'accept-encoding': 'gzip',
    },
    responseType: isAnswer ? 'text' : 'none',
    timeout: `${TIMEOUT_SECONDS}s`,
  })
  const { blocked, sending, waiting, receiving } = response.timings
  const firstByteMs = lateMs + blocked + sending + waiting
  // An edge holds back a stream's headers for the first token, but only so long. Then the last byte must stand for it.
  const opensWithToken = isAnswer && !response.body?.startsWith(':')
  const ending = isAnswer ? endingOf(response.body) : {}
  const isBroken = isAnswer && response.status === 200 && ending.generator === undefined
  const sample = {
    stream: execution.scenario.name,
    atMs,
    ms: opensWithToken ? firstByteMs : firstByteMs + receiving,
    endMs: atMs + firstByteMs + receiving,
    status: isBroken ? 0 : response.status,
    degraded: response.headers['Nearside-Degraded'],
    timing: response.headers['Server-Timing'],
    error: response.status === 0 ? response.error : undefined,
    ...ending,
  }
  console.log(JSON.stringify(sample))
  return response
}

/** A request that found no free connection is timed from when it was due. */
export function openArrival(startAtMs) {
  const { atMs, body } = requests[execution.scenario.name][execution.scenario.iterationInTest]
  const earlyMs = startAtMs + atMs - Date.now()
  if (earlyMs > 0) sleep(earlyMs / 1000)
  send(body, atMs, Math.max(0, -earlyMs))
}

/** Asks again as soon as it is answered, or when `Retry-After` allows, with the jitter that clients add. */
export function closedLoop(startAtMs) {
  const earlyMs = startAtMs + execution.vu.idInTest * RAMP_STEP_MS - Date.now()
  if (earlyMs > 0) sleep(earlyMs / 1000)
  const own = requests[execution.scenario.name]
  const { body } = own[execution.scenario.iterationInTest % own.length]
  const retryAfter = send(body, Date.now() - startAtMs, 0).headers['Retry-After']
  if (retryAfter !== undefined && !__ENV.EAGER) sleep(Number(retryAfter) * (1 + Math.random() / 2))
}
