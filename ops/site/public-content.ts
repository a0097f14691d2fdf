/** What of a folder may go into a site that anyone can search: only what the readers of its pages could see. */

import { posix } from 'node:path'
import { comparable } from '../../documents/formats/columns.ts'
import { draftMark } from '../../documents/formats/drafts.ts'
import { placeOf } from '../../documents/sources/document-fields.ts'
import { type ListedFile, SECRETS_FILE } from '../../documents/sources/listing.ts'
import type { SourceDocument } from '../../documents/sources/read-sources.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import type { Notice } from '../sync/ingest-report.ts'
import type { Omissions } from './omissions.ts'

/** As `comparable` spells them. A list of what is safe, since a secret can have any name. */
const DISPLAY_FIELDS = new Set([
  ...['title', 'subtitle', 'description', 'summary', 'excerpt', 'author', 'authors'],
  ...['tag', 'tags', 'category', 'categories', 'keywords', 'section', 'lang', 'language', 'locale'],
  ...['date', 'pubdate', 'publishdate', 'updated', 'lastmod', 'lastupdated'],
])
const DRAFTS_FOLDER = /(?:^|\/)_?drafts\//i
const SETTING_LINE = /^\s*(?:$|[#;]|\[.*\]\s*$|(?:export )?["']?[\w.-]+["']?\s*[=:])/
const SECRET_SETTING =
  /^[^\n=:]{0,80}(?:passw(?:or)?d|secret|token|(?:api|access|private)[_-]?key)[\w"' ]{0,40}[=:]/im

export interface PublicOptions {
  drafts?: boolean
  /** Published beside the display fields. */
  namedMetadata?: readonly string[]
}

/** An object may hold anything, such as an author's e-mail address. */
function isFlat(value: JsonValue): boolean {
  return [value].flat().every((item) => typeof item !== 'object' || item === null)
}

function isSettingsFile(text: string): boolean {
  return SECRET_SETTING.test(text) && text.split('\n').every((line) => SETTING_LINE.test(line))
}

function isSectionIndex({ qualifiedPath }: ListedFile): boolean {
  return posix.basename(qualifiedPath).startsWith('_index.')
}

function folderOf({ qualifiedPath }: ListedFile): string {
  return qualifiedPath.slice(0, qualifiedPath.lastIndexOf('/') + 1)
}

export class PublicContent {
  readonly #omissions: Omissions
  readonly #drafts: boolean
  readonly #named: Set<string>
  /** Hugo's `cascade` marks every page of a section. */
  readonly #draftSections: ListedFile[] = []

  constructor({ drafts = false, namedMetadata = [] }: PublicOptions, omissions: Omissions) {
    this.#omissions = omissions
    this.#drafts = drafts
    this.#named = new Set(namedMetadata.map(comparable))
  }

  /** Those worth reading, each section's index before its pages. */
  files(listed: readonly ListedFile[]): ListedFile[] {
    const files = listed.filter((file) => this.#keeps({ path: file.path }, this.#objectionToName(file)))
    return files.toSorted((a, b) => Number(isSectionIndex(b)) - Number(isSectionIndex(a)))
  }

  /** The document without its private metadata, or nothing if it is left out. */
  admit(document: SourceDocument, file: ListedFile): Upsert | undefined {
    const { upsert, path, place, isRawData } = document
    if (isSectionIndex(file) && this.#cascadesDraft(upsert)) this.#draftSections.push(file)
    // A table of raw data is listed once, not row by row.
    if (!this.#keeps(isRawData ? { path } : { path, place }, this.#objection(document, file)))
      return undefined
    const whereItIs: Record<string, unknown> = placeOf(file.relativePath)
    const shown = Object.entries(upsert.metadata ?? {}).filter(([field, value]) => {
      const name = comparable(field)
      const isShown =
        whereItIs[field] === value || this.#named.has(name) || (DISPLAY_FIELDS.has(name) && isFlat(value))
      if (!isShown) this.#omissions.addMetadata(field)
      return isShown
    })
    return { ...upsert, metadata: Object.fromEntries(shown) }
  }

  /** Also for a file that is named directly, as a shell's `docs/*` does. */
  #objectionToName({ qualifiedPath }: ListedFile): string | undefined {
    if (SECRETS_FILE.test(posix.basename(qualifiedPath))) return 'its name suggests secrets'
    if (!this.#drafts && DRAFTS_FOLDER.test(qualifiedPath))
      return 'it is in a folder of drafts; --drafts includes it'
    return undefined
  }

  #objection(
    { upsert, draftMark: mark, isRawData, isUnpublished }: SourceDocument,
    file: ListedFile,
  ): string | undefined {
    if (isRawData) return 'it is data or configuration; to publish some of it, name that with --text-column'
    if (file.format === 'text' && isSettingsFile(upsert.text)) return 'it is configuration, with a secret'
    if (this.#drafts) return undefined
    if (mark !== undefined) return `its "${mark}" hides it; --drafts includes it`
    if (isUnpublished) return "its site's generator makes no page of it; --drafts includes it"
    const section = this.#draftSections.find((index) => file.qualifiedPath.startsWith(folderOf(index)))
    return section && `the "cascade" of ${section.path} hides it; --drafts includes it`
  }

  #cascadesDraft({ metadata }: Upsert): boolean {
    const rules = [metadata?.cascade].flat().filter(isJsonObject)
    return rules.some((rule) => draftMark(new Map(Object.entries(rule)), 'page') !== undefined)
  }

  #keeps(where: Omit<Notice, 'reason'>, reason: string | undefined): boolean {
    if (reason !== undefined) this.#omissions.add({ ...where, reason })
    return reason === undefined
  }
}
