/** For formats with pages, which are stored as Markdown with a form feed after each. */

export function escapeMarkdown(text: string): string {
  return text
    .replace(/[\\`*_[<~|{]|&(?=[\w#]+;)/g, '\\$&')
    .replace(/^[#>+=-]/, '\\$&')
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2')
}

export function tableMarkdown(rows: string[][]): string {
  const [header = [], ...body] = rows.map((row) => row.map(escapeMarkdown))
  return [header, header.map(() => '-'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n')
}

export function pagedMarkdown(pages: string[][]): string {
  return pages.map((blocks) => `${blocks.join('\n\n')}\n\f`).join('')
}
