// The multilingual presets, with their real weights, at a live edge and on a built site.
import { afterAll, expect, it, onTestFinished } from 'vitest'
import { MULTILINGUAL_EMBEDDER } from '../../node/models/presets.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { writeFiles } from '../files/folders.ts'
import { call, startTestStack } from '../harness/stack.ts'
import { eventually } from './support.ts'

const stack = await startTestStack({ regions: ['eu'] })
afterAll(() => stack.close())

const docs = stack.data.path('docs')
writeFiles(docs, {
  'kettle.md': '# Чайник\n\nЧтобы удалить накипь, вскипятите воду с лимонной кислотой.',
  'cat.md': '# Кошки\n\nКошки спят около пятнадцати часов в сутки.',
  'bicycle.md': '# Fahrrad\n\nDie Kette muss einmal im Monat mit einem Tuch gereinigt und geölt werden.',
})

it('leans on keywords while the model cannot read, and searches by meaning after one flag', async () => {
  const demo = await stack.tenant('demo')
  const { stderr } = await stack.cli('ingest', docs)
  expect(stderr).toContain('nearside tenant set demo --multilingual')
  const unread = (await demo.answer({ query: 'Сколько часов спит кошка?' })).body
  expect(unread.sources[0].documentId).toBe('cat.md')
  expect(unread.metrics.degraded).toMatchObject([{ stage: 'rerank', reason: 'language' }])

  expect(await stack.cli('tenant', 'set', 'demo', '--multilingual')).toMatchObject({ code: 0 })
  // The aggregator loads its second reranker at the first such request.
  const { sources } = await eventually(async () => {
    const { body } = await demo.answer({ query: 'How do I get rid of limescale in a kettle?' })
    expect(body.metrics.degraded).toEqual([])
    return body
  })
  expect(sources[0].documentId).toBe('kettle.md')
  expect((await demo.answer({ query: 'Wer war der erste römische Kaiser?' })).body.generator).toBe('none')
}, 300_000)

it('chooses the multilingual model for a site that is mostly not in English', async () => {
  const { stdout, stderr } = await stack.cli(
    'build',
    docs,
    '--out',
    stack.data.path('site'),
    '--public',
    '--json',
  )
  expect(stderr).toContain('multilingual model')
  expect(JSON.parse(stdout).model).toBe(MULTILINGUAL_EMBEDDER)
  const { url, close } = await startPreview(stack.data.path('site'), 0)
  onTestFinished(close)
  const { body } = await call(`${url}/v1/search`, null, { query: '自転車のチェーンの手入れ' })
  expect([body.candidates[0].documentId, body.metrics.degraded]).toEqual(['bicycle.md', []])
})
