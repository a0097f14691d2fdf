import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import WebSocket from 'ws'

const SAMPLE_EVERY_MS = 5

/** V8's heap figures leave out WASM memories. A dropped one counts here until it is really collected. */
const TRACK_WASM = `{
  const memories = []
  const track = (instance) => (memories.push(new WeakRef(instance.exports.memory)), instance)
  const { Instance, instantiate } = WebAssembly
  WebAssembly.Instance = new Proxy(Instance, { construct: (_, args) => track(new Instance(...args)) })
  WebAssembly.instantiate = async (...args) => track(await instantiate(...args))
  globalThis.wasmBytes = () => memories.reduce((sum, memory) => sum + (memory.deref()?.buffer.byteLength ?? 0), 0)
}`

export interface MemoryReading {
  heapBytes: number
  wasmBytes: number
}

const total = ({ heapBytes, wasmBytes }: MemoryReading): number => heapBytes + wasmBytes

/** Watches an edge that has served no request yet, through workerd's inspector. */
export async function watchIsolate(inspectorUrl: string) {
  const socket = new WebSocket(`${inspectorUrl}core:user:nearside-edge`)
  await once(socket, 'open')
  const waiting = new Map<number, (result) => void>()
  socket.on('message', (bytes) => {
    const { id, result } = JSON.parse(String(bytes))
    waiting.get(id)?.(result)
    waiting.delete(id)
  })
  let lastId = 0
  const send = (method: string, params?: object) =>
    new Promise<Record<string, number> & { result: { value: number } }>((resolve) => {
      waiting.set(++lastId, resolve)
      socket.send(JSON.stringify({ id: lastId, method, params }))
    })
  await send('Runtime.evaluate', { expression: TRACK_WASM })

  async function read(): Promise<MemoryReading> {
    const [heap, wasm] = await Promise.all([
      send('Runtime.getHeapUsage'),
      send('Runtime.evaluate', { expression: 'wasmBytes()' }),
    ])
    if (typeof wasm.result.value !== 'number')
      throw new Error(`The inspector answered ${JSON.stringify(wasm)}`)
    return {
      heapBytes: heap.usedSize + heap.embedderHeapUsedSize + heap.backingStorageSize,
      wasmBytes: wasm.result.value,
    }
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
