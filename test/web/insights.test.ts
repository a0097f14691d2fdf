import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { foldKeystrokes } from '../../ops/insights/keystrokes.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { NearsideClient } from '../../shared/client/index.ts'
import { folderOf } from '../files/folders.ts'
import { runCli } from '../harness/stack.ts'

const keystrokes = (text) => [...text].map((_, at) => text.slice(0, at + 1))

it.each([
  [
    [...keystrokes('kettle'), ...keystrokes('kettle').reverse(), ...keystrokes('kitchen')],
    ['kettle', 'kitchen'],
  ],
  [[...keystrokes('ketle'), 'ketl', 'ket', 'kett', 'kettl', 'kettle', 'a kettle'], ['a kettle']],
  [
    [...keystrokes('how to use kafka'), ...keystrokes('how to use proxies')],
    ['how to use kafka', 'how to use proxies'],
  ],
  [[...keystrokes('the enviorn'), ...keystrokes('the environment')], ['the environment']],
  [
    [...keystrokes('kubernetes'), ...keystrokes('прокси')],
    ['kubernetes', 'прокси'],
  ],
  [['n', 'ni', '你', '你h', '你ha', '你好'], ['你好']],
])('folds the keystrokes %j', (typed, searches) => {
  const lines = (typist) => typed.map((query, at) => ({ query, time: 200 * at, tenant: 't', typist }))
  expect(foldKeystrokes(lines('a')).map(({ query }) => query)).toEqual(searches)
  expect(foldKeystrokes([...lines('a'), ...lines('b')].sort((a, b) => a.time - b.time))).toHaveLength(
    2 * searches.length,
  )
  expect(foldKeystrokes(lines(undefined))).toHaveLength(typed.length)
})

it('logs what is asked only if told to, and `insights` reads that in any wrapping', async () => {
  const cwd = folderOf({ 'docs/kettle.md': '# Kettles\n\nDescale a kettle with citric acid.' })
  async function logOfVisit(...flags) {
    await runCli(['build', 'docs', '--out', 'site', '--public', ...flags], { cwd })
    const site = await startPreview(join(cwd, 'site'), 0)
    onTestFinished(site.close)
    let log = ''
    const spy = vi.spyOn(process.stderr, 'write').mockImplementation((bytes) => {
      log += bytes
      return true
    })
    const client = new NearsideClient({ edgeUrl: site.url, retries: 0 })
    await fetch(`${site.url}/readyz`)
    for (const query of [...keystrokes('kettle'), 'zzxqj'])
      await client.search({ query, prefix: true, relevantOnly: true, mode: 'keyword' })
    await client.answer({ query: 'Who won the football league?' })
    const { requestId } = (await client.answer({ query: 'How do I descale a kettle?' })).metrics
    const { logged } = await client.feedback({ requestId, rating: 'down', comment: 'Too \u001b[2Jsour' })
    const flood = await Promise.all(
      Array.from({ length: 20 }, () =>
        client.feedback({ requestId: 'x', rating: 'up' }).catch(({ code }) => code),
      ),
    )
    expect(flood).toContain('rate_limited')
    await vi.waitFor(() => expect(log).toContain('rate_limited'), { timeout: 30_000 })
    spy.mockRestore()
    return { log, logged }
  }

  const off = await logOfVisit()
  expect([off.logged, /kettle|zzxqj|football|sour/i.test(off.log)]).toEqual([false, false])
  writeFileSync(join(cwd, 'off.log'), off.log)
  expect(await runCli(['insights', 'off.log'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--query-log'),
  })

  const { log, logged } = await logOfVisit('--query-log')
  expect([logged, log.includes('127.0.0')]).toEqual([true, false])
  const lines = log.trim().split('\n')
  const tailed = lines.map((line) => ({ outcome: 'ok', logs: [{ message: [line], level: 'info' }] }))
  for (const input of [
    log + log,
    lines.map((line) => `  (info) ${line}`).join('\r\n'),
    tailed.map((event) => JSON.stringify(event, null, 4)).join('\n'),
  ]) {
    expect(JSON.parse((await runCli(['insights', '-', '--json'], { input })).stdout)).toMatchObject({
      searches: 2,
      questions: 2,
      commonest: expect.arrayContaining([{ query: 'kettle', count: 1 }]),
      foundNothing: [{ query: 'zzxqj', count: 1 }],
      refused: [{ query: 'who won the football league', count: 1 }],
      disliked: [
        {
          query: 'How do I descale a kettle?',
          answer: expect.stringContaining('citric'),
          comment: expect.stringContaining('sour'),
        },
      ],
    })
  }
  const { stdout } = await runCli(['insights', '-'], { input: log })
  expect([stdout.includes('Comment: Too'), stdout.includes('\u001b')]).toEqual([true, false])
})
