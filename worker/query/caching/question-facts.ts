/**
 * The parts of a question that an embedding barely notices and an answer hangs on. Where it is unsure
 * whether a word is one of them it says yes, which costs a cache hit and never a wrong answer.
 */

const WORD = /[\p{L}\p{M}\p{N}]+(?:['._-][\p{L}\p{M}\p{N}]+)*|[\p{Sm}\p{Sc}%#]|-(?=\p{N})/gu
const words = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/))

const NUMBERS = words(`zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
  fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred
  thousand million billion trillion dozen half quarter once twice first second third fourth fifth sixth seventh
  eighth ninth tenth last`)

const NEGATIONS = words(`no not never none nor neither nobody nothing nowhere without cannot except unless
  cant dont doesnt didnt isnt arent wasnt werent wont shouldnt couldnt wouldnt`)

/** Pairs that embed almost alike and mean the opposite. */
const CONTRASTS = words(`before after above below over under more less most least minimum maximum min max
  on off enable disable open close opens closes start stop add remove increase decrease import export
  today tomorrow yesterday who when where why`)

const NEGATING_PREFIX = /^(?:un|non|dis|anti)-?\p{L}{4}/u

/** Capitalised only because they open a sentence. */
const OPENERS = words(`a an the i what what's which how how's is are was were do does did can could should
  would will may must please tell show explain give in at for to if it this that there my we you`)

function split(text: string): string[] {
  return text.normalize('NFKC').replaceAll('’', "'").match(WORD) ?? []
}

const isCapitalised = (word: string): boolean => word !== word.toLowerCase()

/**
 * The numbers, names and negations of `question`, in order, as one comparable string. People type names
 * in lower case, so a word also counts as one if `sourceTexts` only ever capitalise it.
 */
export function questionFacts(question: string, sourceTexts: readonly string[]): string {
  const sourceWords = sourceTexts.flatMap(split)
  const capitalised = new Set(sourceWords.filter(isCapitalised).map((word) => word.toLowerCase()))
  const plain = new Set(sourceWords.filter((word) => !isCapitalised(word)))
  const factOf = (word: string, at: number): string[] => {
    const lower = word.toLowerCase()
    if (NEGATIONS.has(lower) || lower.endsWith("n't")) return ['not']
    if (OPENERS.has(lower) && (at === 0 || word === 'I' || word === lower)) return []
    const bare = lower.replace(/'s$/, '')
    const isName = isCapitalised(word) || (capitalised.has(bare) && !plain.has(bare))
    // The lists are English, so anything else, and every number or identifier, must match as it is.
    const isOpaque = !/^[a-z]{2,}(?:['-][a-z]+)*$/.test(lower)
    const isListed = NUMBERS.has(lower) || CONTRASTS.has(lower) || NEGATING_PREFIX.test(lower)
    return isName || isOpaque || isListed ? [bare] : []
  }
  return split(question).flatMap(factOf).join(' ')
}
