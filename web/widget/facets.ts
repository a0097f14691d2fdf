import type { Filter } from '../../shared/wire/filter.ts'
import type { Facet, Facets } from '../../shared/wire/search.ts'
import { button, element } from '../parts/dom.ts'

const VALUES_MAX = 8

/** Buttons that narrow a search to one value of a metadata field. */
export class FacetBar {
  readonly element: HTMLElement = element('div', { className: 'facets' })
  readonly #chosen = new Map<string, Facet[number]['value']>()
  readonly #onChange: (byMouse: boolean) => void

  constructor(onChange: (byMouse: boolean) => void) {
    this.#onChange = onChange
  }

  get filters(): Filter[] {
    return [...this.#chosen].map(([field, value]) => ({ [field]: value }))
  }

  /** A chosen value stays even if nothing has it, or it could not be undone. */
  show(facets: Facets = {}): void {
    const focused = this.element.querySelector<HTMLButtonElement>(':focus')?.name
    const fields = new Set([...Object.keys(facets), ...this.#chosen.keys()])
    this.element.replaceChildren(...[...fields].flatMap((field) => this.#group(field, facets[field] ?? [])))
    for (const each of this.element.querySelectorAll('button')) if (each.name === focused) each.focus()
  }

  #group(field: string, values: Facet): HTMLElement[] {
    const isChosen = this.#chosen.has(field)
    const value = this.#chosen.get(field) ?? null
    const offered = isChosen
      ? [values.find((each) => each.value === value) ?? { value, count: 0 }]
      : values.filter((each) => each.value !== '').slice(0, VALUES_MAX)
    const buttons = offered.map(({ value, count }) => {
      const onclick = (event: MouseEvent): void => {
        if (!this.#chosen.delete(field)) this.#chosen.set(field, value)
        this.#onChange(Object(event).pointerType === 'mouse')
      }
      const properties = { name: `${field}=${value}`, ariaPressed: String(isChosen), onclick }
      return button(
        properties,
        element('bdi', {}, String(value)),
        count > 0 && element('small', {}, ` ${count}`),
      )
    })
    return buttons.length > 0 ? [element('div', { role: 'group', ariaLabel: field }, ...buttons)] : []
  }
}
