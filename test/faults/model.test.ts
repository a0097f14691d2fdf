import { expect, test } from 'vitest'
import { Model } from '../harness/faults/model.ts'
import { chunksOf, planChanges } from '../harness/faults/workload.ts'
import { seededRandom } from '../harness/vectors.ts'

const step = (serial, state, tenant = 'acme') => ({
  serial,
  tenant,
  id: 'a',
  shelf: 0,
  state,
  change: { version: serial, text: state?.text },
})
const first = step(1, { text: 'birch', regions: ['eu'] })
const second = step(2, { text: 'cedar', regions: ['eu'] })
const moved = step(3, { text: 'cedar', regions: ['apac'] })
const deleted = step(4, null)
const others = step(5, { text: 'birch', regions: ['eu'] }, 'globex')

const hits = ({ serial, state }) =>
  chunksOf(state.text).map((text) => ({ documentId: 'a', text, version: serial, metadata: { serial } }))

test.each([
  ['the acknowledged version', [first], [], hits(first), []],
  ['a version that is still on its way', [first], [second], hits(second), []],
  ['nothing, while a delete is on its way', [first], [deleted], [], []],
  ['an older version', [first, second], [], hits(first), ['lost']],
  ['nothing, though no change hides it', [first], [second], [], ['lost']],
  ['a deleted document', [first, deleted], [], hits(first), ['lost']],
  ['a document that has left the region', [second, moved], [], hits(second), ['lost']],
  ['chunks of two versions', [first], [second], [hits(first)[0], hits(second)[1]], ['mixed']],
  ['part of a version', [second], [], hits(second).slice(1), ['mixed']],
  ['a chunk twice', [first], [], [...hits(first), hits(first)[0]], ['mixed']],
  ["another region's version", [], [moved], hits(moved), ['foreign']],
  ["another tenant's document", [], [others], hits(others), ['foreign']],
  ['a version that nobody sent', [], [], hits(first), ['foreign']],
])('the checker judges a search that shows %s', (_, acknowledged, onTheirWay, candidates, verdicts) => {
  const model = new Model()
  model.send([...acknowledged, ...onTheirWay])
  model.acknowledge(acknowledged)
  const faults = model.faultsIn(
    { tenant: 'acme', region: 'eu', shelf: 0, floor: model.floor('acme') },
    candidates,
  )
  expect(faults.map((fault) => fault.split(':')[0])).toEqual(verdicts)
})

const saved = ({ serial, state }) => ({ op: 'upsert', id: 'a', metadata: { serial }, ...state })

test.each([
  ['the acknowledged version', [first], [], [saved(first)], []],
  ['a delete that is on its way', [first], [deleted], [{ op: 'delete', id: 'a' }], []],
  ['an older version', [first, second], [], [saved(first)], ['lost']],
  ['a deleted document', [first, deleted], [], [saved(first)], ['lost']],
  ['nothing, though no change deletes it', [first], [moved], [], ['lost']],
  ['an id twice', [first], [second], [saved(first), saved(second)], ['mixed']],
  ['wider regions', [first], [], [{ ...saved(first), regions: ['apac', 'eu'] }], ['mixed']],
  ["another tenant's document", [], [others], [saved(others)], ['foreign']],
])('the checker judges a backup that holds %s', (_, acknowledged, onTheirWay, changes, verdicts) => {
  const model = new Model()
  model.send([...acknowledged, ...onTheirWay])
  model.acknowledge(acknowledged)
  const faults = model.faultsInBackup('acme', model.floor('acme'), changes)
  expect(faults.map((fault) => fault.split(':')[0])).toEqual(verdicts)
})

test('a seed fixes the changes', () => {
  expect(planChanges(seededRandom(7), 50)).toEqual(planChanges(seededRandom(7), 50))
  expect(planChanges(seededRandom(7), 50)).not.toEqual(planChanges(seededRandom(8), 50))
})
