import { describe, expect, it } from 'vitest'
import { KeywordIndex } from '../../shared/shard/keyword/keyword-index.ts'
import { detectLanguage, languageOfTag } from '../../shared/shard/keyword/languages.ts'

/** A language, a sentence in it, and another form of one of its words. */
const SAMPLES = [
  ['en', 'The kettles are descaled with an acid.', 'descaling'],
  ['de', 'Die Häuser in der Straße sind sehr alt und werden bald verkauft.', 'Haus'],
  ['nl', 'De fietsen van de buren staan niet in het rek.', 'fiets'],
  ['fr', 'Les chevaux sont dans le pré avec leurs poulains.', 'cheval'],
  ['es', 'Las canciones de la radio son para los niños.', 'canción'],
  ['pt', 'Os trabalhadores não estão com as ferramentas em casa.', 'trabalhador'],
  ['it', 'I giardini della città sono aperti anche di notte.', 'giardino'],
  ['tr', 'Bu kitapları ve dergileri daha sonra okumak için aldım.', 'kitap'],
  ['ru', 'Чайники нужно очищать от накипи.', 'чайником'],
  ['el', 'Οι δρόμοι της πόλης είναι στενοί.', 'δρόμος'],
  ['ar', 'ذهب الطلاب إلى المدرسة في الصباح', 'مدرسه'],
]

describe('a tenant that mixes languages', () => {
  const index = new KeywordIndex()
  for (const [slot, [, text]] of SAMPLES.entries()) index.add(slot, text)

  it.each(SAMPLES)('detects %s, and finds another form of a word', (language, text, query) => {
    expect(detectLanguage(text)).toBe(language)
    expect(index.search(query, { depth: 1 }).map(({ slot }) => SAMPLES[slot][1])).toEqual([text])
  })
})

it.each(['npm install vite', 'Ada Lovelace', 'const y = e.map(a)', ''])(
  'cannot tell the language of "%s"',
  (text) => {
    expect(detectLanguage(text) ?? 'en').toBe('en')
  },
)

it('takes a declared language where the words do not tell', () => {
  const found = (language) => {
    const index = new KeywordIndex()
    index.add(0, { text: 'Canciones', language })
    return index.search('cancionas', { depth: 1 }).length
  }
  expect([found(languageOfTag('es-MX')), found(undefined)]).toEqual([1, 0])
})
