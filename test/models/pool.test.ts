import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { getPriority } from 'node:os'
import { join } from 'node:path'
import { setImmediate as tick } from 'node:timers/promises'
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { FairScheduler } from '../../node/models/fair-scheduler.ts'
import { ARCHIVES_FOLDER } from '../../node/models/native/install.ts'
import { openCrossEncoder, openEmbedder } from '../../node/models/pool.ts'
import { type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { VectorCache } from '../../node/models/vector-cache.ts'
import { copyOf, fixture, flipLastBit, scratchFolder, useEmptyCache } from './tiny.ts'

useEmptyCache()

let prepared: PreparedModel
beforeAll(async () => {
  prepared = await prepareModel(fixture('tiny/embedder'))
})

describe('the pool', () => {
  it('answers in order from several threads, and refuses work once closed', async () => {
    const embedder = await openEmbedder(prepared, { threads: 2 })
    const counts = [60, 1, 30, 2, 0]
    const embeddings = await embedder.embed(
      counts.map((count) => 'cat '.repeat(count)),
      'query',
    )
    expect(embeddings.map(({ tokens }) => tokens - 4)).toEqual(counts)
    await embedder.close()
    await expect(embedder.embed(['cat'], 'query')).rejects.toMatchObject({ code: 'unavailable' })
  })

  it('fails to open a damaged model, with the cause', async () => {
    const folder = copyOf('packed-v1', { 'tuned-weights-0.bin': flipLastBit })
    await expect(openEmbedder({ ...prepared, folder }, { threads: 1, device: 'wasm' })).rejects.toMatchObject(
      {
        code: 'corrupt_data',
      },
    )
  })

  it('loses only the call in flight when a process crashes', async () => {
    const embedder = await openEmbedder(prepared, { threads: 1 })
    onTestFinished(embedder.close)
    const before = await embedder.embed(['cat'], 'query')
    const [pid] = embedder.pids()
    process.kill(pid, 'SIGSTOP')
    const [inFlight, waiting] = [embedder.embed(['mat'], 'query'), embedder.embed(['cat'], 'query')]
    process.kill(pid, 'SIGKILL')
    await expect(inFlight).rejects.toMatchObject({
      code: 'unavailable',
      message: expect.stringContaining('SIGKILL'),
    })
    expect(await waiting).toEqual(before)
  })

  it('refuses the wrong kind of model, and a wrong number of threads', async () => {
    await expect(openCrossEncoder(prepared)).rejects.toThrow('is an embedder, but a cross-encoder is needed')
    await expect(openEmbedder(prepared, { threads: 0 })).rejects.toMatchObject({ code: 'invalid_config' })
  })

  it.runIf(process.platform === 'linux' && getPriority() < 19)(
    'lowers the priority of its own processes only',
    async () => {
      const before = getPriority()
      const embedder = await openEmbedder(prepared, { threads: 1, background: true })
      onTestFinished(embedder.close)
      const priorities = embedder.pids().map((pid) => getPriority(pid))
      expect(priorities.filter((priority) => priority > before)).toHaveLength(1)
      expect(getPriority()).toBe(before)
    },
  )

  it('reads a cached vector and stores a new one', async () => {
    const folder = scratchFolder()
    const cache = new VectorCache(folder, prepared)
    const planted = { vector: new Float32Array(12).fill(7), tokens: 3, truncated: false }
    cache.put('cat', 'query', planted)
    const embedder = await openEmbedder(prepared, { threads: 1, vectorCache: folder })
    onTestFinished(embedder.close)
    const [cat, mat] = await embedder.embed(['cat', 'mat'], 'query')
    expect(cat).toEqual(planted)
    expect(cache.get('mat', 'query')).toEqual(mat)
    expect(cache.get('mat', 'passage')).toBeUndefined()
    cache.close()
  })
})

describe('the vector cache', () => {
  const embedding = (value) => ({ vector: new Float32Array(12).fill(value), tokens: value, truncated: true })

  function open(folder) {
    const cache = new VectorCache(folder, prepared)
    onTestFinished(() => cache.close())
    return cache
  }

  it('opens version 1', () => {
    expect(open(copyOf('vectors-v1')).get('cat', 'query')).toEqual(embedding(1))
  })

  it('skips torn and damaged records', () => {
    const folder = scratchFolder()
    const writer = open(folder)
    const file = join(folder, readdirSync(folder)[0])
    writer.put('damaged', 'query', embedding(1))
    writeFileSync(file, flipLastBit(readFileSync(file)))
    appendFileSync(file, readFileSync(file).subarray(0, statSync(file).size - 9))
    writer.put('whole', 'query', embedding(2))
    expect(open(folder).get('damaged', 'query')).toBeUndefined()
    expect(open(folder).get('whole', 'query')).toEqual(embedding(2))
  })
})

describe('the scheduler', () => {
  function recorder() {
    const started = []
    const work = async (item) => {
      started.push(item)
      await tick()
      if (item === 'bad') throw new Error('bad item')
      return item
    }
    return { started, work }
  }

  it('lets a short call in between the items of a long one', async () => {
    const { started, work } = recorder()
    const scheduler = new FairScheduler(1)
    await Promise.all([scheduler.map([1, 2, 3, 4], work), scheduler.map(['short'], work)])
    expect(started).toEqual([1, 2, 'short', 3, 4])
  })

  it('starts no more of a call that has failed or been aborted', async () => {
    const { started, work } = recorder()
    const scheduler = new FairScheduler(1)
    await expect(scheduler.map(['bad', 'never'], work)).rejects.toThrow('bad item')
    await tick()
    const abort = new AbortController()
    const aborted = scheduler.map(['first', 'never'], work, abort.signal)
    abort.abort(new Error('too late'))
    await expect(aborted).rejects.toThrow('too late')
    await scheduler.map(['next'], work)
    expect(started).toEqual(['bad', 'first', 'next'])
  })

  it('refuses a call past its bound', async () => {
    const scheduler = new FairScheduler(1)
    const calls = await Promise.allSettled(
      Array.from({ length: 4098 }, () => scheduler.map([1], async () => {})),
    )
    expect(calls.filter(({ status }) => status === 'rejected')).toMatchObject([
      { reason: { code: 'overloaded' } },
    ])
  })
})

describe('where ONNX Runtime cannot be had', () => {
  it('refuses a device that was named, and otherwise serves from WASM and says so', async () => {
    vi.stubEnv('NEARSIDE_CACHE', scratchFolder())
    const source = join(scratchFolder(), 'model')
    mkdirSync(join(source, '..', ARCHIVES_FOLDER))
    writeFileSync(join(source, '..', ARCHIVES_FOLDER, 'onnxruntime-node-1.31.1.tgz'), 'altered')
    await expect(openEmbedder({ ...prepared, source }, { device: 'cpu' })).rejects.toThrow('pinned SHA-512')

    const said = vi.spyOn(console, 'error').mockImplementation(() => {})
    const embedder = await openEmbedder({ ...prepared, source }, { threads: 1 })
    onTestFinished(embedder.close)
    expect(embedder.device).toBe('wasm')
    expect(await embedder.embed(['cat'], 'query')).toMatchObject([{ tokens: 5 }])
    expect(said.mock.calls).toEqual([[expect.stringMatching(/^Models run in WASM.*pinned SHA-512/)]])
  })
})
