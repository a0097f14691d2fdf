import { Tokenizer } from '@huggingface/tokenizers'
import fc from 'fast-check'
import { beforeAll, describe, expect, it } from 'vitest'
import { DEFAULT_EMBEDDER, loadTokenizer, prepareModel } from '../../node/models/prepare.ts'
import { openSource } from '../../node/models/source.ts'
import { loadGeneralEncoder } from '../../shared/model/tokenizer/general.ts'
import type { ModelTokenizer } from '../../shared/model/tokenizer/model-tokenizer.ts'
import { fixture } from './tiny.ts'

const [UNKNOWN, START, END] = [100, 101, 102]

async function definitionOf(model) {
  return JSON.parse((await (await openSource(model)).read('tokenizer.json')).toString())
}

const between = (min, max) => fc.integer({ min, max }).map((code) => String.fromCodePoint(code))
const texts = fc.string({
  maxLength: 60,
  size: 'max',
  unit: fc.oneof(
    fc.constantFrom(' ', ' ', '\n', '\t', '\u00a0', '\u200b', '\0', '##', 'the', 'ing', 'Kettle', 'un'),
    between(0x20, 0x7e),
    between(0xa1, 0x17f), // Latin
    between(0x300, 0x314), // combining accents
    between(0x400, 0x45f), // Cyrillic
    between(0x621, 0x652), // Arabic
    between(0x905, 0x94d), // Devanagari
    between(0x2010, 0x2027), // punctuation
    between(0x3041, 0x3093), // hiragana
    between(0x4e00, 0x4f00), // ideographs
    between(0xac00, 0xad00), // Hangul
    between(0x1f600, 0x1f64f), // emoji
  ),
})

describe('the WordPiece tokenizer', () => {
  let tokenizer: ModelTokenizer
  let library: Tokenizer
  const ids = (text) => [...tokenizer.single(text, 'query').ids]
  const pieces = (text) =>
    ids(text)
      .slice(1, -1)
      .map((id) => library.id_to_token(id))
  beforeAll(async () => {
    tokenizer = await loadTokenizer(await prepareModel(DEFAULT_EMBEDDER))
    library = new Tokenizer(await definitionOf(DEFAULT_EMBEDDER), {})
  })

  it('agrees with @huggingface/tokenizers', () => {
    fc.assert(
      fc.property(texts, (text) => {
        const wanted = library.encode(text).ids
        expect(ids(text)).toEqual(wanted)
        expect(tokenizer.count(text)).toBe(wanted.length - 2)
      }),
      { seed: 1, numRuns: 1000 },
    )
  })

  it.each(['NFC', 'NFD'])('strips accents in %s', (form) => {
    expect(ids('pâté Škoda'.normalize(form))).toEqual(ids('pate skoda'))
  })

  it('makes a word of each ideograph', () => {
    expect(pieces('in北京𠮷now')).toEqual(['in', '北', '京', '[UNK]', 'now'])
  })

  it('reads the name of a special token as ordinary text', () => {
    expect(pieces('a [SEP] b')).toEqual(['a', '[', 'sep', ']', 'b'])
  })

  it('makes one unknown token of a huge word', () => {
    expect(ids('x'.repeat(1e6))).toEqual([START, UNKNOWN, END])
  })

  it('cuts at exactly the window', () => {
    const fitting = 'word '.repeat(tokenizer.textTokensMax)
    expect(tokenizer.single(fitting, 'passage').truncated).toBe(false)
    expect(tokenizer.single(`${fitting}more`, 'passage')).toEqual({
      ...tokenizer.single(fitting, 'passage'),
      truncated: true,
    })
  })

  it('cuts a pair as if a token at a time left the longer text', () => {
    fc.assert(
      fc.property(fc.nat(400), fc.nat(400), (first, second) => {
        const input = tokenizer.pair('a '.repeat(first), 'b '.repeat(second))
        const kept = [first, second]
        while (kept[0] + kept[1] > 253)
          kept[kept[0] > kept[1] || (kept[0] === kept[1] && first <= second) ? 0 : 1]--
        expect([input.secondTextAt - 2, input.ids.length - input.secondTextAt - 1]).toEqual(kept)
        expect(input.truncated).toBe(first + second > 253)
      }),
      { seed: 2, numRuns: 200 },
    )
  })
})

it('reads a long text in pieces, for any other tokenizer, without changing its ids', async () => {
  const definition = await definitionOf(fixture('tiny/roberta'))
  const encoder = await loadGeneralEncoder({ definition, config: {} }, 0)
  const text = `${'The kettle  is hot. Crème 😀\n'.repeat(300)}x${'😀'.repeat(3000)}`
  const wanted = new Tokenizer(definition, {}).encode(text, { add_special_tokens: false }).ids
  expect(encoder.encode(text, Infinity)).toEqual(wanted)
  expect(encoder.encode(text, 10)).toEqual(wanted.slice(0, 10))
})
