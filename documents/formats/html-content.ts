import type { Block } from '../chunking/block.ts'
import { htmlFragmentBlocks } from '../chunking/html-blocks.ts'
import type { Extracted } from './extracted.ts'

export function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;')
}

function blockHtml(block: Block): string {
  switch (block.kind) {
    case 'heading': {
      const id = block.anchor ? ` id="${escaped(block.anchor)}"` : ''
      return `<h${block.level}${id}>${escaped(block.text)}</h${block.level}>`
    }
    case 'paragraph':
      return `<p>${escaped(block.text)}</p>`
    case 'item': {
      const [marker, indent = '', number] = /^( *)(?:-|(-?\d+)\.) /.exec(block.text) ?? ['']
      const item = `<li>${escaped(block.text.slice(marker.length))}</li>`
      const list = number ? `<ol start="${number}">${item}</ol>` : `<ul>${item}</ul>`
      return '<ul>'.repeat(indent.length / 2) + list + '</ul>'.repeat(indent.length / 2)
    }
    case 'code':
      return `<pre${block.language && ` data-lang="${escaped(block.language)}"`}>${escaped(block.text)}</pre>`
    case 'table': {
      const rows = block.rows.map(
        (row) => `<tr>${row.map((cell) => `<td>${escaped(cell)}</td>`).join('')}</tr>`,
      )
      return `<table>\n${rows.join('\n')}\n</table>`
    }
  }
}

/**
 * Only the content is stored and sent. So a change to a site's menu changes no document, and inlined images and
 * scripts do not count against the size limit.
 */
export function contentOf(blocks: Block[]): Extracted {
  const shown = blocks.filter((block) => block.kind === 'table' || block.text.trim() !== '')
  const first = shown.find((block) => block.kind === 'heading')
  return {
    text: shown.map(blockHtml).join('\n'),
    format: 'html',
    title: first?.level === 1 ? first.text : undefined,
  }
}

export function extractHtmlFragment(html: string): Extracted {
  return contentOf(htmlFragmentBlocks(html))
}
