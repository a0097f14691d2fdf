import { stem } from 'porter2'

/** They are indexed like any word, and left out of a query that has others. */
export const STOP_WORDS: ReadonlySet<string> = new Set(
  `a an and are as at be but by for if in into is it no not of on or such that the their then there these they this
  to was will with what which who whom whose when where why how do does did has have had been being were am from i
  me my we our you your he him his she her its them those than so can could would should about`.split(/\s+/),
)

/** What the stemmer cuts or changes, alone and in their usual sequences. */
const ENDINGS =
  `s es ies ied ed edly ing ings ingly y ly ally fully ously ively ently antly ably ibly e er ers al als
  ance ances ancy ancies ence ences ency encies ant ants ent ents ment ments ement ements able ible ability ibility
  abilities ibilities ic ics ical ically icals icate icated icating ication ications icator icators icity ion ions
  ional ionally ioned ioning ioner ioners ism isms alism ity ities ality alities ivity ivities ous ousness ive ives
  iveness ative atives atively ize izes ized izing izer izers ization izations alize alized alizing alization ate ates
  ated ating ately ation ations ational ator ators ful fulness ness nesses iness ily ered ering ented enting mented
  menting enced encing anced ancing`.split(/\s+/)

const PLAIN_WORD = /^[a-z]{3,}$/

export function isStopWord(word: string): boolean {
  return STOP_WORDS.has(word)
}

/** The Snowball English stem of a folded word. Words with digits or in other scripts stay as they are. */
export function stemWord(word: string): string {
  return PLAIN_WORD.test(word) ? stem(word) : word
}

/**
 * The stems of words that begin with `start` although the stems do not: "paginati" leads to "pagination",
 * which is indexed as "pagin".
 */
export function shorterStems(start: string): string[] {
  const stems = new Set([stemWord(start)])
  for (const ending of ENDINGS) {
    for (let typed = 0; typed < ending.length; typed++) {
      if (start.endsWith(ending.slice(0, typed))) stems.add(stemWord(start + ending.slice(typed)))
    }
  }
  return [...stems].filter((candidate) => !candidate.startsWith(start))
}
