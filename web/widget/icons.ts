const SVG = 'http://www.w3.org/2000/svg'

export const SEARCH = 'M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.5 15.5 20 20'
export const CLOSE = 'M6 6l12 12M18 6 6 18'
export const SPARK = 'M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z'
export const BACK = 'M14 6l-6 6 6 6'
export const THUMB =
  'M4 11h3v9H4zM7 11l4-7c2 0 3 1.5 2.5 3.5L13 10h5.5a1.5 1.5 0 0 1 1.5 1.8l-1.2 6.6A2 2 0 0 1 16.8 20H7'

export function icon(outline: string): SVGElement {
  const [svg, path] = [document.createElementNS(SVG, 'svg'), document.createElementNS(SVG, 'path')]
  svg.setAttribute('viewBox', '0 0 24 24')
  svg.ariaHidden = 'true'
  path.setAttribute('d', outline)
  svg.append(path)
  return svg
}
