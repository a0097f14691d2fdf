import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'
import { deltaFrame, frame } from './scripted-llm.ts'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome']

export const browserPath =
  process.env.NEARSIDE_CHROMIUM ||
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find((path) => existsSync(path))

export const NO_BROWSER = 'there is no Chromium on PATH; install it, or name one in NEARSIDE_CHROMIUM'

export function launchBrowser() {
  return chromium.launch({ executablePath: browserPath, args: ['--disable-gpu', '--disable-quic'] })
}

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8')

/** What axe-core finds wrong with the page as it stands. */
export async function accessibilityFaults(page, within = 'html') {
  await page.evaluate(AXE)
  const { violations } = await page.evaluate((selector) => axe.run(selector, { preload: false }), within)
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`))
}

/** Has a scripted LLM say each piece when the test tells it to. */
export function dictate(llm) {
  const opened = new Promise((resolve) =>
    llm.script({
      reply: (response) => resolve(response.writeHead(200, { 'content-type': 'text/event-stream' })),
    }),
  )
  return {
    say: async (content) => (await opened).write(deltaFrame({ content })),
    end: async (last = deltaFrame({}, 'stop')) => (await opened).end(last + frame('[DONE]')),
  }
}
