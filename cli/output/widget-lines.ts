/** What puts the search box on a page. */
export function widgetLines(edgeUrl: string, token: string | undefined): string[] {
  return [
    `  <script type="module" src="${edgeUrl}/widget.js"></script>`,
    `  <nearside-search${token === undefined ? '' : ` token="${token}"`}></nearside-search>`,
  ]
}
