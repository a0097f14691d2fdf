import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import WebSocket from 'ws'
import { startPlainEdge } from '../../test/harness/plain-edge.ts'
import type { TestStack } from '../../test/harness/stack.ts'

const SAMPLE_EVERY_MS = 5

/** V8's heap figures leave out WASM memories. A dropped one counts here until it is really collected. */
const TRACK_WASM = `{
  const memories = []
  const track = (name, memoryOf) => {
    const construct = (Kind, args) => {
      const made = new Kind(...args)
      if (memoryOf(made)) memories.push(new WeakRef(memoryOf(made)))
      return made
    }
    WebAssembly[name] = new Proxy(WebAssembly[name], { construct })
  }
  track('Instance', (instance) => instance.exports.memory)
  track('Memory', (memory) => memory)
  globalThis.wasmBytes = () => memories.reduce((sum, memory) => sum + (memory.deref()?.buffer.byteLength ?? 0), 0)
}`

export interface MemoryReading {
  heapBytes: number
  wasmBytes: number
}

const total = ({ heapBytes, wasmBytes }: MemoryReading): number => heapBytes + wasmBytes

/** Watches an edge that has served no request yet, through workerd's inspector. */
async function watchIsolate(inspectorUrl: string) {
  const socket = new WebSocket(inspectorUrl)
  await once(socket, 'open')
  const replies = new EventEmitter()
  socket.on('message', (bytes) => {
    const message = JSON.parse(String(bytes))
    replies.emit(String(message.id ?? message.method), message)
  })
  let lastId = 0
  async function send(method: string, params?: object) {
    socket.send(JSON.stringify({ id: ++lastId, method, params }))
    const [{ result, error }] = await once(replies, String(lastId))
    if (error ?? result.exceptionDetails) throw new Error(`${method}: ${JSON.stringify(error ?? result)}`)
    return result
  }
  const [[created]] = await Promise.all([
    once(replies, 'Runtime.executionContextCreated'),
    send('Runtime.enable'),
  ])
  const contextId = created.params.context.id
  const evaluate = async (expression: string) =>
    (await send('Runtime.evaluate', { expression, contextId })).result.value
  await evaluate(TRACK_WASM)

  async function read(): Promise<MemoryReading> {
    const [heap, wasmBytes] = await Promise.all([send('Runtime.getHeapUsage'), evaluate('wasmBytes()')])
    return { heapBytes: heap.usedSize + heap.embedderHeapUsedSize + heap.backingStorageSize, wasmBytes }
  }

  /** The highest reading while `work` runs, garbage included, and one after a full collection. */
  async function during(
    work: () => Promise<unknown>,
  ): Promise<{ peak: MemoryReading; settled: MemoryReading }> {
    let done = false
    const working = work().finally(() => {
      done = true
    })
    working.catch(() => {})
    let peak = await read()
    while (!done) {
      const reading = await sleep(SAMPLE_EVERY_MS).then(read)
      if (total(reading) > total(peak)) peak = reading
    }
    await working
    await send('HeapProfiler.collectGarbage')
    return { peak, settled: await read() }
  }

  return { during, close: () => socket.close() }
}

/** The memory of a new process of a stopped edge, while `work` runs against it. */
export async function edgeMemoryDuring(stack: TestStack, region: string, work: () => Promise<unknown>) {
  const { inspectorUrl, stop } = await startPlainEdge(stack, region, true)
  try {
    const isolate = await watchIsolate(inspectorUrl)
    return await isolate.during(work).finally(isolate.close)
  } finally {
    await stop()
  }
}
