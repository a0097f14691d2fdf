import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'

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
