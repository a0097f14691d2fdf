import type { Filter, JsonValue } from '../../shared/wire/filter.ts'
import { button } from '../parts/dom.ts'
import { byId } from './dom.ts'

/** Throws an error that shows what is wanted. `room=kitchen` gets its own JSON as the example. */
export function objectIn(text: string, name: string): Record<string, JsonValue> | undefined {
  if (text.trim() === '') return undefined
  try {
    const json = JSON.parse(text)
    if (json?.constructor === Object) return json
  } catch {
    // The parser's own message gives no remedy.
  }
  const [, field = 'room', value = 'kitchen'] =
    /^[\s{"']*([\w.-]+)["']?\s*[=:]+\s*["']?([^"'{}]+)/.exec(text) ?? []
  throw new Error(
    `The ${name} must be a JSON object. Write it like this: {${JSON.stringify(field)}: ${JSON.stringify(value.trim())}}`,
  )
}

/** The filter under Options, and a button for each of its parts that shows while Options is closed. */
export class FilterField {
  readonly #input = byId('filter', HTMLInputElement)
  readonly #chips = byId('filters', HTMLElement)
  readonly #onChange: () => void

  constructor(onChange: () => void) {
    this.#onChange = onChange
    this.#input.addEventListener('input', () => this.#show())
    this.#show()
  }

  read(): Filter | undefined {
    return objectIn(this.#input.value, 'filter')
  }

  add(field: string, value: JsonValue): void {
    this.#write([...(this.#parts() ?? []), [field, value]])
  }

  #parts(): [string, JsonValue][] | undefined {
    try {
      return Object.entries(this.read() ?? {})
    } catch {
      return undefined
    }
  }

  #write(parts: [string, JsonValue][]): void {
    this.#input.value = parts.length > 0 ? JSON.stringify(Object.fromEntries(parts)) : ''
    this.#show()
    byId('query', HTMLElement).focus({ preventScroll: true })
    this.#onChange()
  }

  #show(): void {
    const chip = (text: string, others: [string, JsonValue][]): HTMLElement =>
      button(
        { className: 'chip on', ariaLabel: `Remove the filter ${text}`, onclick: () => this.#write(others) },
        text,
      )
    const chips = this.#parts()?.map(([field, value], at, all) =>
      chip(`${field}: ${typeof value === 'string' ? value : JSON.stringify(value)}`, all.toSpliced(at, 1)),
    )
    this.#chips.replaceChildren(...(chips ?? [chip(this.#input.value, [])]))
  }
}
