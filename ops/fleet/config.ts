import { existsSync, readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { Option } from 'commander'
import { parse, TomlError } from 'smol-toml'
import { z } from 'zod'
import { decodeFile } from '../../documents/formats/encoding.ts'
import { type Mapping, mappingsSchema } from '../../ingest/debezium-mapping.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { isJsonObject, overlay } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type ConfigTables, fleetConfigSchema } from './config-schema.ts'

type Table = Record<string, unknown>

/** A checked `nearside.toml`. Each region's `edge` and `aggregator` already hold what it inherits. */
export interface FleetConfig extends Omit<ConfigTables, 'edge' | 'aggregator'> {
  path: string
}

export function configOption(): Option {
  return new Option('--config <file>', "the fleet's configuration")
    .default('nearside.toml')
    .env('NEARSIDE_CONFIG')
}

export function readToml(path: string): Table {
  if (!existsSync(path)) {
    throw new NearsideError(
      'invalid_config',
      `There is no ${path}. Write one with \`nearside init\`, or name another file.`,
    )
  }
  try {
    return parse(decodeFile(readFileSync(path)))
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause
    const [reason] = cause.message.split('\n')
    throw new NearsideError(
      'invalid_config',
      `${path}, line ${cause.line}, column ${cause.column}: ${reason}.`,
      { cause },
    )
  }
}

/** Like `parseWith`, but the error says which file is wrong. */
export function parseFrom<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
  input: unknown,
): z.output<Schema> {
  try {
    return parseWith(schema, input)
  } catch (cause) {
    throw new NearsideError('invalid_config', `${path}: ${messageOf(cause)}`, { cause })
  }
}

export function configFrom(path: string, tables: Table): FleetConfig {
  const inherited = { edge: tables.edge, aggregator: tables.aggregator }
  // The tables that regions inherit are checked first, so that a mistake is reported where it was made.
  parseFrom(path, fleetConfigSchema.pick({ edge: true, aggregator: true }), inherited)
  const regions = isJsonObject(tables.regions)
    ? Object.fromEntries(Object.entries(tables.regions).map(([name, own]) => [name, overlay(inherited, own)]))
    : (tables.regions ?? {})
  return { ...parseFrom(path, fleetConfigSchema, { ...tables, regions }), path }
}

export function readFleetConfig(path: string): FleetConfig {
  return configFrom(path, readToml(path))
}

/** Only the Debezium mappings, so that a file need hold nothing else. */
export function readMappings(path: string): Mapping[] {
  const { ingest } = parseFrom(
    path,
    z.object({ ingest: z.object({ debezium: mappingsSchema }).prefault({}) }),
    readToml(path),
  )
  if (ingest.debezium.length > 0) return ingest.debezium
  throw new NearsideError('invalid_config', `${path} has no [[ingest.debezium]] table.`)
}

/** A path in the file is relative to the file. */
export function pathIn(config: FleetConfig, path: string): string {
  return resolve(dirname(config.path), path)
}

/** A model is a folder if there is one of that name, and otherwise a hub name. */
export function modelIn(config: FleetConfig, name: string): string {
  return existsSync(pathIn(config, name)) ? pathIn(config, name) : name
}

export function chooseRegion(config: FleetConfig, wanted: string | undefined): string {
  const regions = Object.keys(config.regions)
  if (wanted === undefined ? regions.length === 1 : regions.includes(wanted)) return wanted ?? regions[0]
  const fault = wanted === undefined ? 'has several regions' : `has no region "${wanted}"`
  throw new NearsideError(
    'invalid_config',
    `${config.path} ${fault}; pass --region with one of ${regions.join(', ')}.`,
  )
}
