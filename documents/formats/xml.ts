/** Lookups by local name, since each program chooses its own namespace prefixes. */

import { DomUtils, parseDocument } from 'htmlparser2'

type Parsed = ReturnType<typeof parseDocument>
export type XmlNode = Parsed['children'][number]
export type Element = Extract<XmlNode, { attribs: unknown }>
type Parent = Element | Parsed | undefined

export function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1)
}

export function isElement(node: XmlNode): node is Element {
  return 'attribs' in node
}

export function parseXml(xml: string): Parsed {
  return parseDocument(xml, { xmlMode: true, withStartIndices: true, withEndIndices: true })
}

export function children(parent: Parent, name?: string): Element[] {
  const elements = parent?.children.filter(isElement) ?? []
  return name === undefined ? elements : elements.filter((each) => localName(each.name) === name)
}

/** The first child of each name in turn. */
export function child(parent: Parent, name: string, ...inner: string[]): Element | undefined {
  const found = children(parent, name)[0]
  return inner.length === 0 ? found : child(found, inner[0], ...inner.slice(1))
}

/** In document order. */
export function descendants(parent: Parent, name: string): Element[] {
  return DomUtils.findAll((each) => localName(each.name) === name, parent?.children ?? [])
}

export function attribute(element: Element | undefined, name: string): string | undefined {
  for (const key in element?.attribs) if (localName(key) === name) return element.attribs[key]
  return undefined
}

/** The id of a related part. Its element may have a plain `id` as well. */
export function relationId(element: Element | undefined): string {
  return Object.entries(element?.attribs ?? {}).find(([key]) => key.endsWith(':id'))?.[1] ?? ''
}

export function textIn(element: XmlNode | undefined): string {
  return element ? DomUtils.textContent(element) : ''
}

export function isTrue(value: string | undefined): boolean {
  return value === '1' || value === 'true' || value === 'on'
}

/** A property such as `<w:strike/>`, which is on unless its value says otherwise. Undefined if it is absent. */
export function isOn(property: Element | undefined): boolean | undefined {
  return property && isTrue(attribute(property, 'val') ?? '1')
}
