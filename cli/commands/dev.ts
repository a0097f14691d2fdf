import { existsSync } from 'node:fs'
import { Command, Option } from 'commander'
import { z } from 'zod'
import type { LogLevel } from '../../node/server/logger.ts'
import { isUrl } from '../../ops/crawl/scope.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import type { StackOptions } from '../../ops/dev/config.ts'
import { DEFAULT_PORT } from '../../ops/dev/ports.ts'
import {
  clientOf,
  EXAMPLES,
  exampleQuestion,
  questionFromTitles,
  removeExamples,
  seed,
} from '../../ops/dev/seed.ts'
import type { Stack } from '../../ops/dev/stack.ts'
import { readMappings } from '../../ops/fleet/config.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { regionSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { commaList } from '../common-options.ts'
import { portNumber, positiveInteger } from '../flag-values.ts'
import { addLlmFlags, type LlmFlags, llmOf } from '../llm-flags.ts'
import { addModelFlags, embedderFor, type ModelFlags } from '../model-flags.ts'
import { sampleLines, welcomeLines } from '../output/welcome.ts'
import { addSourceFlags, type SourceFlags, sourceOptionsOf } from '../source-flags.ts'
import { stopSignal } from '../stop-signal.ts'
import { DEMO_TENANT } from '../target.ts'

const TOKEN_TTL_SECONDS = 30 * 24 * 3600

interface DevFlags extends SourceFlags, LlmFlags, ModelFlags {
  regions?: string[]
  port: number
  empty?: boolean
  replace?: boolean
  runtime?: RuntimeName
  reranker?: string
  smallReranker?: string
  threads?: number
  debezium?: string
  queryLog?: boolean
  logLevel: LogLevel
}

async function stackOptionsOf(paths: string[], flags: DevFlags): Promise<StackOptions> {
  const regionsFlag = z.object({ '--regions': z.array(regionSchema).min(1, 'must name a region') })
  const regions = parseWith(regionsFlag, { '--regions': [...new Set(flags.regions ?? ['eu', 'apac'])] })[
    '--regions'
  ]
  const llm = await llmOf(flags)
  return {
    ...flags,
    data: new DataFolder(flags.data),
    regions,
    model: await embedderFor(flags, paths, sourceOptionsOf(flags)),
    // The key reaches each tier as a secret.
    llms: llm ? [{ ...llm, key: undefined }] : [],
    tables: flags.debezium === undefined ? undefined : { ingest: { debezium: readMappings(flags.debezium) } },
    vectorCache: process.env.NEARSIDE_VECTOR_CACHE || undefined,
  }
}

/** Rejects when NATS dies. An edge's workerd is restarted, as on a fleet. */
async function failureOf({ nats }: Stack): Promise<never> {
  throw new NearsideError('unavailable', `nats-server ended.\n${await nats.current.ended}`.trim())
}

async function introduce(
  { addresses }: Stack,
  data: DataFolder,
  paths: string[],
  flags: DevFlags,
  signal: AbortSignal,
): Promise<void> {
  const [key] = await ensureSigningKeys(data)
  const token = await signToken(key, {
    tenant: DEMO_TENANT,
    scopes: ['query', 'write'],
    ttlSeconds: TOKEN_TTL_SECONDS,
  })
  const examples = paths.length === 0 && !flags.empty
  const client = clientOf(addresses, token)
  if (paths.length > 0) await removeExamples(client)
  const files = examples ? EXAMPLES : { ...sourceOptionsOf(flags), paths, replace: flags.replace }
  if (!flags.empty) await seed(addresses, token, { ...files, signal })
  if (flags.json) return console.log(JSON.stringify({ ...addresses, token }))

  const query = examples ? exampleQuestion() : await questionFromTitles(client)
  const sample = query && sampleLines(query, await client.answer({ query }, { signal }))
  console.log(
    [...(sample || []), ...welcomeLines(addresses, data, token, query ?? 'Your question')].join('\n'),
  )
}

async function run(paths: string[], flags: DevFlags): Promise<void> {
  if (flags.empty && paths.length > 0)
    throw new NearsideError('invalid_config', 'Give paths or --empty, not both.')
  const missing = paths.find((path) => !existsSync(path))
  if (missing !== undefined && isUrl(missing))
    throw new NearsideError('invalid_request', `Start with --empty, and then run: nearside ingest ${missing}`)
  if (missing !== undefined) throw new NearsideError('not_found', `There is no file or folder ${missing}.`)
  const options = await stackOptionsOf(paths, flags)
  const { startStack } = await import('../../ops/dev/stack.ts')
  // Until the stack is up a signal simply ends this process, and its children end with it.
  const stack = await startStack(options)
  const { signal, stopped } = stopSignal()
  try {
    const serving = introduce(stack, options.data, paths, flags, signal).then(() => stopped)
    await Promise.race([stopped, serving, failureOf(stack)])
  } finally {
    await stack.stop()
  }
}

export function command(): Command {
  const levels = ['debug', 'info', 'warn', 'error', 'silent']
  const dev = new Command('dev')
    .description('run the whole stack on this machine')
    .argument(
      '[path...]',
      `files and folders to ingest for the tenant "${DEMO_TENANT}" (default: the examples)`,
    )
    .option('--regions <names>', 'an edge and an aggregator for each (default: eu,apac)', commaList)
    .option(
      '--port <number>',
      "the first edge's; the other tiers follow it, and 0 takes free ports",
      portNumber,
      DEFAULT_PORT,
    )
    .option('--empty', 'ingest nothing')
    .option('--replace', 'take over ids that another folder wrote in an earlier run')
    .option(
      '--debezium <file>',
      'a TOML file, such as nearside.toml, whose [[ingest.debezium]] tables to apply',
    )
    .option('--query-log', 'log queries and feedback, for `nearside insights`')
    .option('--reranker <name>', 'the cross-encoder, by hub name or folder')
    .option('--small-reranker <name>', 'a cheaper cross-encoder, which reads first')
    .addOption(
      new Option('--runtime <name>', 'what runs the models (default: tuned, where it can)').choices([
        'tuned',
        'onnx',
      ]),
    )
    .option('--threads <number>', 'for each model (default: one for each core)', positiveInteger)
    .addOption(
      new Option('--log-level <level>', 'of the JSON logs on standard error').choices(levels).default('warn'),
    )
  return addSourceFlags(
    addLlmFlags(addModelFlags(dev, "new tenants' embedder, by hub name or folder")),
  ).action(run)
}
