import type { Generator } from '../generator.ts'
import { anchorWriter } from './anchors.ts'
import { unwrapBlocks } from './blocks.ts'
import { closedNamesIn, withoutComponents, withoutMdxCode } from './components.ts'
import { withoutLiquidTags, withoutLiquidWrappers } from './liquid.ts'
import { withHighlightsFenced, withoutShortcodes, withQuotedShortcodes } from './shortcodes.ts'

const INLINE_CODE = /``[^\n]{1,500}?``|`[^`\n]{1,500}(?:\n[^`\n]{1,200})?`/g
/** After a link or an image: `{ .button target="_blank" }`. */
const ATTRIBUTE_LIST = /(?<=[)\]])\{:? ?(?:[.#][\w-]|[\w-]+=)[^{}\n]{0,200}\}/g

/** Starlight's `<Code code={`…`} lang="sh" />`. */
const CODE_COMPONENT =
  /^<Code\s([^<>`]{0,300}?)code=(?:\{`([^`]{0,20000})`\}|"([^"]{0,2000})")([^<>`]{0,300})\/>/gm

function fenced(_: string, before: string, template = '', quoted = '', after = ''): string {
  const language = /\blang="(\w+)"/.exec(before + after)?.[1] ?? ''
  return `\`\`\`${language}\n${(template || quoted).trim()}\n\`\`\``
}

export interface PageContext {
  isMdx: boolean
  generator: Generator | undefined
  /** A field of the front matter. */
  fieldText(name: string): string
}

/** Hides inline code from `change`. */
function outsideCode(prose: string, change: (prose: string) => string): string {
  const spans: string[] = []
  const masked = prose
    .replace(/[\ufdd3-\ufdd5]/g, '')
    .replace(INLINE_CODE, (span) => `\ufdd3${spans.push(span) - 1}\ufdd4`)
  return change(masked).replace(/\ufdd3(\d+)\ufdd4/g, (_, index) => spans[Number(index)])
}

/**
 * A page's source as the plain Markdown of what its site shows. Markup that could mean nothing else is read on any
 * page; the rest only if the generator is known.
 */
export function plainMarkdown(
  source: string,
  { isMdx: isNamedMdx, generator, fieldText }: PageContext,
): string {
  const isMdx = isNamedMdx || generator?.dialect === 'mdx'
  const expanded = generator?.dialect === 'liquid' ? withoutLiquidTags(source, fieldText) : source
  const page = withHighlightsFenced(
    isMdx ? expanded.replace(CODE_COMPONENT, fenced) : withoutLiquidWrappers(expanded),
  )
  const closedNames = closedNamesIn(page)
  const withAnchors = generator ? anchorWriter(generator.anchors) : (prose: string) => prose
  const shown = (prose: string): string => {
    const text = withoutShortcodes(isMdx ? withoutMdxCode(prose) : prose, fieldText).replace(
      ATTRIBUTE_LIST,
      '',
    )
    const plain = withoutComponents(text, isMdx, closedNames)
    return (generator?.prose?.(plain, fieldText) ?? plain).replace(/\n{3,}/g, '\n\n')
  }
  const parts = unwrapBlocks(page, isMdx).map(({ isCode, lines }) =>
    isCode ? lines.join('\n') : withAnchors(outsideCode(lines.join('\n'), shown)),
  )
  return withQuotedShortcodes(parts.join('\n'))
}
