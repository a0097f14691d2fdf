import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { analyse } from '../../shared/shard/keyword/analyser.ts'
import { highlight } from '../../shared/shard/keyword/highlight.ts'

const terms = (text) => analyse(text).map((token) => token.term)
const marked = (text, query, options?) =>
  highlight(text, query, options).map(({ start, end }) => text.slice(start, end))

describe('analyse', () => {
  // These terms are stored. If one has to change, TERMS_VERSION changes with it.
  it.each([
    ['Descaling the KETTLES', ['descal', 'the', 'kettl']],
    ["Levi's don’t l'avion", ['levi', 'don', 'l', 'avion']],
    ['pâté Škoda Straße Łódź İzmir', ['pate', 'skoda', 'strass', 'lodz', 'izmir']],
    ['ｆｕｌｌ ﬁsh hy\u00adphen', ['full', 'fish', 'hyphen']],
    ['ΟΔΌΣ Ёлка', ['οδ', 'елк']],
    ['كَتَبَ שָׁלוֹם', ['كتب', 'שלום']],
    ['किताब', ['किताब']],
    ['ERR_CONN_42.', ['err', 'conn', '42', 'err_conn*', 'conn_42*', 'err_conn_42', 'errconn42']],
    ['getURLs 16GB', ['geturl', 'get', 'url', '16gb', '16', 'gb']],
    ['12,500 by IT', ['12', '500', 'by', 'IT', '12500']],
    ['std::vector', ['std', 'vector', 'std::vector']],
    ['C++, F# or C', ['c', 'c++', 'f', 'f#', 'or', 'c']],
    ['小猫在', ['小', '猫', '小猫', '在', '猫在']],
    ['猫。API接口', ['猫', 'api', '接', '口', '接口']],
    ['ｻｰﾊﾞ', ['サー', 'ーバ']],
    ['แมวดำ', ['แม', 'มว', 'วด', 'ดํา']],
    ['ship 🚀', ['ship', '🚀']],
    ['?! … \ud800', []],
  ])('reads %s', (text, expected) => {
    expect(terms(text)).toEqual(expected)
  })

  it.each(['pâté Škoda', 'がっこう', '한국어 집', 'Tiếng Việt'])(
    'gives %s the same terms decomposed',
    (text) => {
      expect(terms(text.normalize('NFD'))).toEqual(terms(text.normalize('NFC')))
    },
  )

  it('gives short terms and offsets inside any text', () => {
    const property = fc.property(fc.string({ unit: 'binary', maxLength: 200 }), (text) =>
      analyse(text).every(
        ({ term, start, end }) => term.length > 0 && term.length <= 80 && start < end && end <= text.length,
      ),
    )
    fc.assert(property, { seed: 1, numRuns: 300 })
  })

  it('gives terms in proportion to a text without spaces', () => {
    expect(terms('x'.repeat(1_000_000))).toHaveLength(1000)
    expect(terms('a.'.repeat(20_000))).toHaveLength(40_000)
  })
})

describe('highlight', () => {
  it('marks other forms of the query’s words, but not its stop words', () => {
    expect(marked('The kettles were descaled.', 'descale the kettle')).toEqual(['kettles', 'descaled'])
  })

  it('counts offsets in the text as it was given', () => {
    expect(marked('😀 ﬁne pa\u0302te\u0301!', 'pate fine')).toEqual(['ﬁne', 'pa\u0302te\u0301'])
  })

  it('joins overlapping matches', () => {
    expect(marked('got ERR_CONN_42 twice', 'err_conn_42')).toEqual(['ERR_CONN_42'])
    expect(marked('钥匙在蓝色盒子里', '蓝色盒子')).toEqual(['蓝色盒子'])
  })

  it('marks completions of the last word only when asked', () => {
    expect(marked('Pagination of posts', 'post paginati', { prefix: true })).toEqual(['Pagination', 'posts'])
    expect(marked('Pagination of posts', 'post paginati')).toEqual(['posts'])
  })
})
