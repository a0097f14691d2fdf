/** The build bundles these as their text. */
declare module '*.html' {
  const text: string
  export default text
}

declare module '*.txt' {
  const text: string
  export default text
}
