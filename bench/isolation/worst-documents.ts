import type { TextFormat } from '../../shared/wire/chunk.ts'

export interface WorstDocument {
  name: string
  format: TextFormat
  /** Repeated to the size wanted. Its vectors are computed once, so the time is everything but the model's. */
  unit: string
}

const SENTENCE = 'The kettle is descaled with citric acid, and then it is rinsed twice with cold water. '

/** In 8 MiB, these make just under the 60,000 chunks that a shard holds. */
export const SHORT_SECTION = `# a\n${SENTENCE.repeat(2).slice(0, 136)}\n`

export const WORST_DOCUMENTS: WorstDocument[] = [
  { name: 'Prose', format: 'markdown', unit: `${SENTENCE.repeat(8)}\n\n` },
  { name: 'Nothing but headings', format: 'markdown', unit: '# a\n' },
  { name: 'Nothing but headings, in HTML', format: 'html', unit: '<h1>a</h1>' },
  { name: 'Empty headings', format: 'markdown', unit: '#\n' },
  {
    name: 'Just few enough headings to be taken',
    format: 'markdown',
    unit: SHORT_SECTION,
  },
  { name: 'Pages of one letter', format: 'text', unit: 'a\f' },
  { name: 'Paragraphs of one letter', format: 'markdown', unit: 'a\n\n' },
  { name: 'Paragraphs of one letter, in HTML', format: 'html', unit: '<p>a' },
  { name: 'List items of one letter', format: 'markdown', unit: '- a\n' },
  { name: 'One table of tiny cells', format: 'html', unit: '<table><tr><td>a<td>b' },
  { name: 'Tags that never close', format: 'html', unit: '<div>a' },
  { name: 'Brackets that never close', format: 'markdown', unit: '[*a' },
  { name: 'One word', format: 'text', unit: 'a' },
  { name: 'Punctuation, a token for each byte', format: 'text', unit: '!' },
]

export function repeatTo(bytes: number, unit: string): string {
  return unit.repeat(Math.floor(bytes / Buffer.byteLength(unit)))
}
