import { type Child, element } from '../parts/dom.ts'

/** The options under a combobox. Focus stays in the input, which names the active one. */
export class Listbox {
  readonly element: HTMLElement
  readonly #input: HTMLInputElement
  #options: HTMLElement[] = []
  #active = -1

  constructor(input: HTMLInputElement, label: string) {
    this.#input = input
    this.element = element('div', { id: 'list', role: 'listbox', ariaLabel: label })
    input.setAttribute('aria-controls', 'list')
    this.element.onmousedown = (event) => event.preventDefault()
    // Not `over`, which also fires when the list scrolls under a resting pointer.
    this.element.onpointermove = ({ target, pointerType }) => {
      const at = this.#options.findIndex((option) => option.contains(target as Node))
      if (at >= 0 && pointerType === 'mouse') this.#activate(at)
    }
  }

  get active(): HTMLElement | undefined {
    return this.#options[this.#active]
  }

  /** `active` counts options; past the last one it means the last, and -1 means none. */
  show(children: Child[], active: number): void {
    // Scrolling after the change would lay the list out an extra time.
    this.element.scrollTop = 0
    this.element.replaceChildren(...children.filter((child) => child !== false && child !== undefined))
    this.#options = [...this.element.querySelectorAll<HTMLElement>('[role=option]')]
    for (const [at, option] of this.#options.entries())
      Object.assign(option, { id: `option-${at}`, ariaSelected: 'false' })
    this.element.hidden = this.#options.length === 0
    this.#input.ariaExpanded = String(this.#options.length > 0)
    this.#activate(Math.min(active, this.#options.length - 1))
  }

  /** Goes to the option that stands for the same thing as one of an earlier list, if there is one. */
  returnTo({ dataset: { key } }: HTMLElement): void {
    const at = this.#options.findIndex(({ dataset }) => key !== undefined && dataset.key === key)
    if (at < 0) return
    this.#activate(at)
    this.active?.scrollIntoView({ block: 'nearest' })
  }

  move(step: 1 | -1): void {
    const count = this.#options.length
    if (count === 0) return
    this.#activate((Math.max(this.#active, step === 1 ? -1 : 0) + step + count) % count)
    this.active?.scrollIntoView({ block: 'nearest' })
  }

  #activate(at: number): void {
    if (this.active) this.active.ariaSelected = 'false'
    this.#active = at
    if (this.active) this.active.ariaSelected = 'true'
    if (this.active) this.#input.setAttribute('aria-activedescendant', this.active.id)
    else this.#input.removeAttribute('aria-activedescendant')
  }
}

export function withKey(key: string, option: HTMLElement): HTMLElement {
  option.dataset.key = key
  return option
}

export function group(label: string, options: HTMLElement[]): HTMLElement {
  const heading = element('div', { className: 'group', ariaHidden: 'true' }, element('bdi', {}, label))
  return element('div', { role: 'group', ariaLabel: label }, heading, ...options)
}
