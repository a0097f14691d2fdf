import { create, insert, type Results, search } from '@orama/orama'
import { STOP_WORDS, stemWord } from '../../shared/shard/keyword/english.ts'
import { DIMENSION, engineWorker, TOP_K } from './engine.ts'

/** At Orama's default of 0.8 the vector leg finds next to nothing; at 0 it would sort half of the corpus. */
const SIMILARITY_MIN = 0.3

// Orama has no stop words by default, which makes its queries slower. It gets ours, and our stemmer.
const orama = create({
  schema: { text: 'string', shelf: 'enum', vector: `vector[${DIMENSION}]` } as const,
  components: { tokenizer: { stemming: true, stemmer: stemWord, stopWords: [...STOP_WORDS] } },
  sort: { enabled: false },
})

export default engineWorker({
  add(id, { text, vector }, shelf) {
    insert(orama, { id, text, shelf, vector: Array.from(vector) })
  },
  search({ text, vector }, { mode, shelf }) {
    const results = search(orama, {
      mode: mode === 'keyword' ? 'fulltext' : mode,
      term: text,
      properties: ['text'],
      vector: { property: 'vector', value: vector },
      similarity: SIMILARITY_MIN,
      where: shelf === undefined ? undefined : { shelf: { eq: shelf } },
      limit: TOP_K,
    })
    return (results as Results<unknown>).hits.length
  },
})
