import { createHash } from 'node:crypto'
import { mkdir, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { randomHex } from '../../shared/base/bytes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import {
  pageFileName,
  pageFiles,
  SITE_FORMAT,
  SITES_FOLDER,
  type SiteDocument,
  type SiteManifest,
  shardFileName,
  shardFiles,
} from '../../shared/replication/site-format.ts'
import type { Shard } from '../../shared/shard/shard.ts'
import type { Synonyms } from '../../shared/wire/search.ts'

/** Cloudflare's limit for one static asset. */
const ASSET_BYTES_MAX = 25 * 1024 * 1024

export interface SiteContents {
  tenant: string
  shard: Shard
  documents: readonly SiteDocument[]
  synonyms?: Synonyms
}

/** Writes the shard and its text beside any earlier revision, in a folder named by their hash. */
export async function writeSiteAssets(
  assetsFolder: string,
  { tenant, shard, documents, synonyms }: SiteContents,
): Promise<SiteManifest> {
  const sites = join(assetsFolder, SITES_FOLDER)
  const draft = join(sites, `partial-${randomHex(6)}`)
  await mkdir(draft, { recursive: true })
  const hash = createHash('sha256')

  async function writeAll(
    files: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
    nameOf: (index: number) => string,
  ): Promise<number> {
    let count = 0
    for await (const bytes of files) {
      const name = nameOf(count++)
      if (bytes.length > ASSET_BYTES_MAX) {
        throw new NearsideError(
          'too_large',
          `${name} would be over the 25 MiB of a static asset; split the site.`,
        )
      }
      hash.update(bytes)
      await writeFile(join(draft, name), bytes)
    }
    return count
  }

  try {
    const counts = {
      shardFiles: await writeAll(shardFiles(shard), shardFileName),
      pages: await writeAll(pageFiles(documents), pageFileName),
    }
    const revision = hash.digest('hex').slice(0, 32)
    await rm(join(sites, revision), { recursive: true, force: true })
    await rename(draft, join(sites, revision))
    return { format: SITE_FORMAT, synonyms, revision, tenant, model: shard.model, ...counts }
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
}
