// Writes the fixture of the current site format. Keep those of released formats as they are.
import { rmSync, writeFileSync } from 'node:fs'
import { packagePath } from '../../node/system/package-path.ts'
import { SITE_FORMAT } from '../../shared/replication/site-format.ts'
import { writeSample } from './sample-site.ts'

const folder = packagePath(`test/fixtures/site/v${SITE_FORMAT}`)
rmSync(folder, { recursive: true, force: true })
const manifest = await writeSample(folder, [
  {
    id: 'kettle.md',
    fields: {
      version: 7,
      title: 'Kettles',
      url: 'https://example.com/kettle',
      metadata: { room: 'kitchen' },
    },
    chunks: [
      { text: 'Hard water leaves limescale.', headings: [] },
      { text: 'Use citric acid.', headings: ['Descaling'], anchor: 'descaling' },
    ],
  },
  {
    id: '手册.pdf',
    fields: { version: null, metadata: {} },
    chunks: Array.from({ length: 10 }, (_, at) => ({ text: `step${at}`, headings: [], page: at + 1 })),
  },
])
writeFileSync(`${folder}/manifest.json`, `${JSON.stringify(manifest, null, 2)}\n`)
