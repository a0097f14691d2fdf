import { Readability } from '@mozilla/readability'
import { parseHTML } from 'linkedom'
import { htmlPage } from '../chunking/html-blocks.ts'

/** With fewer links, a page has no site around it. */
const LINKS_MIN = 10
// Readability's time grows faster than either.
const TAGS_MAX = 20_000
const DEPTH_MAX = 64

const PLACE = 'data-nearside-place'

function ancestorsOf(element: Element): Element[] {
  const ancestors: Element[] = []
  for (let each = element.parentElement; each && ancestors.length <= DEPTH_MAX; each = each.parentElement)
    ancestors.push(each)
  return ancestors
}

function charsIn(html: string): number {
  return htmlPage(html).blocks.reduce(
    (sum, block) => sum + ('text' in block ? block.text : block.rows.join()).length,
    0,
  )
}

/** Readability also prunes lists, tables and closed panels. So it only finds the element, which is then read whole. */
function findArticle(document: Document): Element | undefined {
  const elements = [...document.querySelectorAll('*')]
  if (elements.some((element) => ancestorsOf(element).length > DEPTH_MAX)) return undefined
  for (const [place, element] of elements.entries()) element.setAttribute(PLACE, String(place))
  const copy = parseHTML(String(document)).document
  const found = new Readability(copy, { serializer: (node) => node as Element }).parse()?.content
  const [first, ...others] = [...(found?.querySelectorAll(`p[${PLACE}], pre[${PLACE}]`) ?? [])].map(
    (kept) => elements[Number(kept.getAttribute(PLACE))],
  )
  const holder = first && ancestorsOf(first).find((each) => others.every((other) => each.contains(other)))
  return holder?.closest('article') ?? holder
}

/** For a page that does not say where its content is: the same, with that marked as `main`. Undefined if in doubt. */
export function withArticleMarked(html: string): string | undefined {
  const count = (pattern: RegExp): number => html.match(pattern)?.length ?? 0
  if (count(/<a\s/gi) < LINKS_MIN || count(/<[a-z]/gi) > TAGS_MAX) return undefined
  // Unlike a browser, linkedom adds no `body` that a page leaves out.
  const { document } = parseHTML(
    /<body[\s>]/i.test(html) && /<html[\s>]/i.test(html) ? html : `<html><body>${html}`,
  )
  const article = findArticle(document)
  if (article === undefined) return undefined
  const title = article.querySelector('h1') ?? document.querySelector('h1')
  if (title && !article.contains(title) && !title.contains(article)) article.prepend(title)
  article.setAttribute('role', 'main')
  const marked = String(document)
  if (article.tagName === 'ARTICLE') return marked

  // On a page of several sections, Readability takes the longest. What is left must be little more than links.
  const articleChars = charsIn(article.outerHTML)
  for (const element of [article, ...document.querySelectorAll('a')]) element.remove()
  return charsIn(String(document)) < articleChars / 4 ? marked : undefined
}
