import { describe, expect, it } from 'vitest'
import { fold } from '../../shared/shard/keyword/fold.ts'
import { readText } from './folders.ts'

describe.each(['a.html', 'a.md'])('in %s', (name) => {
  it.each([
    [
      'Cats are <del>not</del> <s>very</s> <span style="text-decoration: line-through">un</span>welcome.',
      'Cats are welcome.',
    ],
    [
      'x<sup>2</sup>, 2<sup>n+1</sup>, 1<sup>st</sup>, H<sub>2</sub>O, 101<sub>2</sub>',
      'x^2, 2^(n+1), 1st, H2O, 101_2',
    ],
    ['Add 1<sup>1</sup>&frasl;<sub>2</sub> cups', 'Add 1 1/2 cups'],
    [
      'So <math><mi>y</mi><mo>=</mo><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math> holds',
      'So y=1/(x^2) holds',
    ],
    [
      'Use <code>a</code> <span class="d-none">secret</span>now',
      name === 'a.md' ? 'Use a now' : 'Use `a` now',
    ],
  ])('%s', async (written, shown) => {
    expect(await readText(name, written)).toBe(shown)
  })
})

it.each([
  [
    '<ul><li><input type=checkbox checked> Wifi<li><input type=checkbox> Parking</ul><input type=checkbox>',
    '- ☒ Wifi\n- ☐ Parking',
  ],
  ['<ol reversed><li>bronze<li>silver<li>gold</ol>', '3. bronze\n2. silver\n1. gold'],
  ['<ol type=a start=3><li>tea<li value=9>milk</ol>', '- c. tea\n- i. milk'],
  ['<p>$19<sup>99</sup> since 1998<sup><a href="#n2">2</a></sup>', '$19.99 since 1998[2]'],
  [
    '<table><tr><th>Free<th>Pro<tr><td><svg aria-label="No"></svg><td><i class="sr-only">Yes</i></table><i class="sr-only">Top</i>',
    '| Free | Pro |\n|-|-|\n| No | Yes |',
  ],
  ['<p>Open.<div id=menu>Soup, 5 euros.</div><p class="faq-note" hidden>Margin', 'Open.\n\nSoup, 5 euros.'],
])('reads %s as a browser shows it', async (written, shown) => {
  expect(await readText('a.html', written)).toBe(shown)
})

it('leaves struck Markdown out, and keeps a lone <s>', async () => {
  expect(await readText('a.md', 'Cats are ~~*not*~~ welcome. The token <s> starts it, in ~5 to ~10 s.')).toBe(
    'Cats are welcome. The token starts it, in ~5 to ~10 s.',
  )
})

it('does not take a power or a mixed fraction for a longer number', () => {
  expect([fold('10²'), fold('1½'), fold('m²')]).toEqual(['10^2', '1^1⁄2', 'm2'])
})

describe('a page', () => {
  it.each([
    '<button aria-controls="a">Q</button><p>Also</p><div id="a" hidden>Answer</div>',
    '<h2><button aria-expanded="false">Q</button></h2><div style="display:none">Answer</div>',
    '<style>.panel{display:none}</style><button class="accordion">Q</button><div class="panel">Answer</div>',
    '<style>.slide{display:none} .slide.on{display:block}</style><div class="slide">Answer</div>',
    '<style>@media print{.a{display:none}} .b p{display:none}</style><div class="a"><p>Answer</p></div>',
    '<div class="hidden md:block">Answer</div>',
  ])('keeps what a reader can open: %s', async (html) => {
    expect(await readText('a.html', html)).toContain('Answer')
  })

  it('loses what its style sheet hides or strikes', async () => {
    const css = '<style>.note, #x p { display: none } .old { text-decoration: line-through }</style>'
    const html = `${css}<p>Costs <b class="old">9</b> 5.</p><p class="note">Secret</p><div id="x"><p>Secret</p></div><button>Buy</button><p hidden>Secret</p>`
    expect(await readText('a.html', html)).toBe('Costs 5.\n\nBuy')
  })

  it('has highlighted code as code, without line numbers', async () => {
    const table =
      '<div class="highlight-python"><table class="highlighttable"><tr><td class="linenos"><pre>1\n2</pre><td><pre>if a:\n    b()</pre></table></div>'
    const lines =
      '<pre data-language="sh"><code><div class="line"><div>one</div></div><div class="line"><div>two</div></div></code></pre>'
    expect(await readText('a.html', table + lines)).toBe(
      '```python\nif a:\n    b()\n```\n\n```sh\none\ntwo\n```',
    )
  })

  const links = Array.from({ length: 12 }, (_, at) => `<a href="/${at}">Section ${at}</a>`).join(' ')
  const story =
    'The river rose on Tuesday, and the council closed the bridge, the ferry and the lower road until further notice.'
  const paragraphs = `<p>${story}</p>`.repeat(6)
  const chatter = `<div><p>${'I never liked that bridge. '.repeat(10)}</p></div>`

  it.each([
    `<div>${links}</div><article><h1>Flood</h1>${paragraphs}<div class="ad">Buy boats</div></article><div>${chatter.repeat(9)}<article>Teaser</article></div>`,
    `<div>${links}</div><h1>Flood</h1><div><div>${paragraphs}</div></div><div id="comments">${chatter.repeat(9)}</div><div>${links}</div>`,
  ])('without <main> is its article', async (body) => {
    expect(await readText('a.html', body)).toBe(Array(6).fill(story).join('\n\n'))
  })

  it('of several sections keeps them all', async () => {
    const html = `<div>${links}</div><div><div><div>${paragraphs}</div></div></div><div><h2>Prices</h2><ul>${'<li>A ticket for the ferry costs four euros</li>'.repeat(8)}</ul></div>`
    expect(await readText('a.html', html)).toContain('four euros')
  })
})
