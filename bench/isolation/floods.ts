import { batchOf } from './dev-process.ts'
import { repeatTo, SHORT_SECTION } from './worst-documents.ts'

export interface Flood {
  name: string
  tenants?: number
  /** Each tenant's requests, in order. */
  bodies(): Array<Uint8Array | ReadableStream>
  /** Requests that each tenant has under way at once. The default is all of them. */
  atOnce?: number
  /** Published over NATS again and again: first until the intake is full, and then to keep it so. */
  published?: Uint8Array
}

const upsert = (id: number | string, text: string, fields = {}): object => ({
  op: 'upsert',
  id: `${id}`,
  text,
  ...fields,
})

function times<Item>(count: number, make: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => make(index))
}

/** A body of unknown length, which begins and never ends. */
function stalledBody(): ReadableStream {
  return new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from('{"changes":[')) })
}

function manyKeys(document: number): object {
  const keys = times(1480, (key) => [(document * 1480 + key).toString(36), 1])
  return upsert(document, 'A note.', { metadata: Object.fromEntries(keys) })
}

/** `prose` gives another text for each index, and `bytes` is the size of a large document. */
export function floodsOf(prose: (index: number, bytes: number) => string, bytes: number): Flood[] {
  const markdown = (id: number, unit: string, size = bytes): object =>
    upsert(id, repeatTo(size, unit), { format: 'markdown' })
  return [
    { name: 'Two large documents', bodies: () => times(2, (id) => batchOf([upsert(id, prose(id, bytes))])) },
    {
      name: 'Three tenants with one each',
      tenants: 3,
      bodies: () => [batchOf([upsert(0, prose(0, bytes))])],
    },
    {
      name: 'Large documents of headings',
      bodies: () => times(8, (id) => batchOf([markdown(id, '# a\n')])),
      atOnce: 2,
    },
    { name: 'One of as many chunks as fit', bodies: () => [batchOf([markdown(0, SHORT_SECTION)])] },
    {
      name: '128 small documents of headings',
      bodies: () => [batchOf(times(128, (id) => markdown(id, `# ${id}\n`, bytes / 128)))],
    },
    { name: 'Eight requests that never end', bodies: () => times(8, stalledBody) },
    {
      name: '4,700 documents of 1,480 metadata keys',
      bodies: () => times(47, (batch) => batchOf(times(100, (at) => manyKeys(100 * batch + at)))),
      atOnce: 3,
    },
    {
      name: 'Eight batches of three large documents',
      bodies: () => Array(8).fill(batchOf(times(3, (id) => upsert(id, prose(id, bytes))))),
    },
    {
      name: 'An intake kept full over NATS',
      bodies: () => [],
      published: Buffer.from(JSON.stringify(upsert(0, prose(0, 900_000)))),
    },
  ]
}
