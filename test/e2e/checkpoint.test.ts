import { expect, it } from 'vitest'
import { startTestStack } from '../harness/stack.ts'
import { edgeRows, eventually, inEveryShard, upsert } from './support.ts'

it('an edge that was killed with a long journal replays it once, even if nothing more is written', async () => {
  const stack = await startTestStack({ regions: ['eu'] })
  try {
    const storage = stack.data.path('edges', 'eu')
    const acme = await stack.tenant('acme')
    for (const text of ['The first wording.', 'The second wording.']) {
      await acme.write(upsert('note', text))
      await acme.find('wording')
    }
    await stack.edges.eu.stop()
    const lengthen = `UPDATE meta SET value = json_set(value, '$.journalWork', 5000) WHERE name = 'state'`
    expect(await inEveryShard(storage, lengthen)).toContain('The first wording.')

    await stack.restartEdge('eu')
    expect(await acme.find('wording')).toEqual(['note'])
    await eventually(async () => expect(await edgeRows(storage)).not.toContain('The first wording.'))
  } finally {
    await stack.close()
  }
})
