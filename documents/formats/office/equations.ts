import { fraction, root, tidyFormula, withScripts } from '../../chunking/math.ts'
import { attribute, child, children, type Element, isOn, localName, textIn } from '../xml.ts'

function spell(element: Element | undefined): string {
  if (element === undefined) return ''
  const name = localName(element.name)
  const part = (partName: string): string => spell(child(element, partName))
  const setting = (key: string): string | undefined => attribute(child(element, `${name}Pr`, key), 'val')
  const all = (separator: string): string =>
    children(element)
      .filter((each) => !each.name.endsWith('Pr'))
      .map(spell)
      .join(separator)
  switch (name) {
    case 't':
      return textIn(element)
    case 'del':
      return ''
    case 'r':
      return children(element, 'rPr').some(
        (look) => isOn(child(look, 'strike')) || isOn(child(look, 'vanish')),
      )
        ? ''
        : all('')
    case 'f':
      return setting('type') === 'noBar' ? all('; ') : fraction(part('num'), part('den'))
    case 'sSup':
    case 'sSub':
    case 'sSubSup':
      return withScripts(part('e'), part('sub'), part('sup'))
    case 'sPre':
      return withScripts('', part('sub'), part('sup')) + part('e')
    case 'limLow':
      return withScripts(part('e'), part('lim'))
    case 'limUpp':
      return withScripts(part('e'), '', part('lim'))
    case 'rad':
      return root(part('e'), part('deg'))
    case 'nary':
      return withScripts(setting('chr') ?? '∫', part('sub'), part('sup')) + part('e')
    case 'd':
      return `${setting('begChr') ?? '('}${all(setting('sepChr') ?? '|')}${setting('endChr') ?? ')'}`
    case 'acc':
      return part('e') + (setting('chr') ?? '\u0302')
    case 'func':
      return all(' ')
    case 'mr':
      return all(', ')
    case 'm':
    case 'eqArr':
      return all('; ')
    default:
      return all('')
  }
}

/** An `oMath` element of Word or PowerPoint. */
export function equationText(equation: Element): string {
  return tidyFormula(spell(equation))
}
