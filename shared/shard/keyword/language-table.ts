/** Snowball's stemmers, and stop words. Stored terms hold their stems, so the packages are pinned exactly. */
import { stemmer as arStem } from '@orama/stemmers/arabic'
import { stemmer as bgStem } from '@orama/stemmers/bulgarian'
import { stemmer as daStem } from '@orama/stemmers/danish'
import { stemmer as nlStem } from '@orama/stemmers/dutch'
import { stemmer as fiStem } from '@orama/stemmers/finnish'
import { stemmer as frStem } from '@orama/stemmers/french'
import { stemmer as deStem } from '@orama/stemmers/german'
import { stemmer as elStem } from '@orama/stemmers/greek'
import { stemmer as huStem } from '@orama/stemmers/hungarian'
import { stemmer as hiStem } from '@orama/stemmers/indian'
import { stemmer as idStem } from '@orama/stemmers/indonesian'
import { stemmer as itStem } from '@orama/stemmers/italian'
import { stemmer as noStem } from '@orama/stemmers/norwegian'
import { stemmer as ptStem } from '@orama/stemmers/portuguese'
import { stemmer as roStem } from '@orama/stemmers/romanian'
import { stemmer as ruStem } from '@orama/stemmers/russian'
import { stemmer as esStem } from '@orama/stemmers/spanish'
import { stemmer as svStem } from '@orama/stemmers/swedish'
import { stemmer as taStem } from '@orama/stemmers/tamil'
import { stemmer as trStem } from '@orama/stemmers/turkish'
import { stemmer as ukStem } from '@orama/stemmers/ukrainian'
import { stopwords as arStop } from '@orama/stopwords/arabic'
import { stopwords as bgStop } from '@orama/stopwords/bulgarian'
import { stopwords as daStop } from '@orama/stopwords/danish'
import { stopwords as nlStop } from '@orama/stopwords/dutch'
import { stopwords as fiStop } from '@orama/stopwords/finnish'
import { stopwords as frStop } from '@orama/stopwords/french'
import { stopwords as deStop } from '@orama/stopwords/german'
import { stopwords as elStop } from '@orama/stopwords/greek'
import { stopwords as huStop } from '@orama/stopwords/hungarian'
import { stopwords as hiStop } from '@orama/stopwords/indian'
import { stopwords as idStop } from '@orama/stopwords/indonesian'
import { stopwords as itStop } from '@orama/stopwords/italian'
import { stopwords as noStop } from '@orama/stopwords/norwegian'
import { stopwords as ptStop } from '@orama/stopwords/portuguese'
import { stopwords as roStop } from '@orama/stopwords/romanian'
import { stopwords as ruStop } from '@orama/stopwords/russian'
import { stopwords as esStop } from '@orama/stopwords/spanish'
import { stopwords as svStop } from '@orama/stopwords/swedish'
import { stopwords as taStop } from '@orama/stopwords/tamil'
import { stopwords as trStop } from '@orama/stopwords/turkish'
import { stopwords as ukStop } from '@orama/stopwords/ukrainian'

export interface LanguageRules {
  script: string
  stem(word: string): string
  stopWords: readonly string[]
  /** Whether it writes a compound as one word, as in "Urlaubsantrag". */
  joinsWords?: boolean
}

/** By ISO 639-1 code. The first language of a script stands for it where nothing tells more. */
export const LANGUAGE_RULES: Record<string, LanguageRules> = {
  ru: { script: 'Cyrillic', stem: ruStem, stopWords: ruStop },
  ar: { script: 'Arabic', stem: arStem, stopWords: arStop },
  bg: { script: 'Cyrillic', stem: bgStem, stopWords: bgStop },
  da: { script: 'Latin', stem: daStem, stopWords: daStop, joinsWords: true },
  de: { script: 'Latin', stem: deStem, stopWords: deStop, joinsWords: true },
  el: { script: 'Greek', stem: elStem, stopWords: elStop },
  es: { script: 'Latin', stem: esStem, stopWords: esStop },
  fi: { script: 'Latin', stem: fiStem, stopWords: fiStop, joinsWords: true },
  fr: { script: 'Latin', stem: frStem, stopWords: frStop },
  hi: { script: 'Devanagari', stem: hiStem, stopWords: hiStop },
  hu: { script: 'Latin', stem: huStem, stopWords: huStop },
  id: { script: 'Latin', stem: idStem, stopWords: idStop },
  it: { script: 'Latin', stem: itStem, stopWords: itStop },
  nl: { script: 'Latin', stem: nlStem, stopWords: nlStop, joinsWords: true },
  no: { script: 'Latin', stem: noStem, stopWords: noStop, joinsWords: true },
  pt: { script: 'Latin', stem: ptStem, stopWords: ptStop },
  ro: { script: 'Latin', stem: roStem, stopWords: roStop },
  sv: { script: 'Latin', stem: svStem, stopWords: svStop, joinsWords: true },
  ta: { script: 'Tamil', stem: taStem, stopWords: taStop },
  tr: { script: 'Latin', stem: trStem, stopWords: trStop },
  uk: { script: 'Cyrillic', stem: ukStem, stopWords: ukStop },
}
