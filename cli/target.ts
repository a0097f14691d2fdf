import { type Command, Option } from 'commander'
import { decodeJwt } from 'jose'
import { DataFolder } from '../ops/data/data-folder.ts'
import { runningStack } from '../ops/data/running-stack.ts'
import { readSigningKeys, type SigningKey, signToken } from '../ops/keys/signing-keys.ts'
import { NearsideError } from '../shared/base/errors.ts'
import type { Scope } from '../shared/http/authenticator.ts'
import { tenantSchema } from '../shared/wire/names.ts'
import { parseWith } from '../shared/wire/parse.ts'
import type { CommonOptions } from './common-options.ts'

export const DEMO_TENANT = 'demo'

// Each request gets a new token, so this only has to cover clocks that differ.
const OWN_TOKEN_TTL_SECONDS = 5 * 60

export interface TargetOptions extends CommonOptions {
  url?: string
  token?: string
  tenant?: string
}

export interface TargetNeeds {
  tier: 'ingest' | 'edge'
  scopes: readonly Scope[]
  /** Which of the local stack's edges; the first by default. */
  region?: string
}

type TokenSource = () => Promise<string>

/** Where a client command sends its requests. */
export interface Target {
  url: string
  token: TokenSource
  /** For edges, which should never see a token that can write or administer. */
  queryToken: TokenSource
  /** The local stack's edges by region. Empty with `--url`. */
  edges: Record<string, string>
}

export function addTargetOptions(command: Command): Command {
  return addRemoteOptions(
    command.option('--tenant <name>', `the tenant (default: the token's, or "${DEMO_TENANT}")`),
  )
}

export function addRemoteOptions(command: Command): Command {
  return command
    .addOption(new Option('--url <url>', 'a remote tier, instead of the local stack').env('NEARSIDE_URL'))
    .addOption(new Option('--token <jwt>', 'instead of one signed with local keys').env('NEARSIDE_TOKEN'))
}

function claimedTenant(token: string): unknown {
  try {
    return decodeJwt(token).tenant
  } catch (cause) {
    throw new NearsideError('unauthorized', '--token is not a JWT; `nearside token` prints one.', { cause })
  }
}

function signingKey(data: DataFolder): SigningKey {
  const keys = readSigningKeys(data)
  if (keys === null) throw new NearsideError('unauthorized', `${data.root} holds no keys; pass --token.`)
  return keys[0]
}

function tokenFor(options: TargetOptions, data: DataFolder, scopes: readonly Scope[]): TokenSource {
  const { token, tenant } = options
  if (token !== undefined) {
    const claimed = claimedTenant(token)
    if (tenant === undefined || claimed === undefined || claimed === tenant) return async () => token
    throw new NearsideError('forbidden', `--tenant is "${tenant}", but the token is for "${claimed}".`)
  }
  signingKey(data)
  const checked = parseWith(tenantSchema, tenant ?? DEMO_TENANT)
  // The key is read each time, because `ingest --watch` may outlast a rotation.
  return async () =>
    signToken(signingKey(data), { tenant: checked, scopes, ttlSeconds: OWN_TOKEN_TTL_SECONDS })
}

export async function resolveTarget(options: TargetOptions, needs: TargetNeeds): Promise<Target> {
  const data = new DataFolder(options.data)
  const tokens = (): Pick<Target, 'token' | 'queryToken'> => ({
    token: tokenFor(options, data, needs.scopes),
    queryToken: tokenFor(options, data, ['query']),
  })
  if (options.url !== undefined) {
    if (!/^https?:\/\//.test(options.url) || !URL.canParse(options.url)) {
      throw new NearsideError('invalid_request', `--url must be an http or https URL, not "${options.url}".`)
    }
    return { url: options.url.replace(/\/+$/, ''), ...tokens(), edges: {} }
  }
  const stack = runningStack(data)
  if (stack === null) {
    const remedy = 'Start one with `nearside dev`, or pass --data, or --url and --token.'
    throw new NearsideError('unavailable', `No stack is running from ${data.root}. ${remedy}`)
  }
  const regions = Object.keys(stack.edges)
  const region = needs.region ?? regions[0]
  if (!regions.includes(region)) {
    throw new NearsideError(
      'unknown_region',
      `The stack has no region "${region}", only ${regions.join(', ')}.`,
    )
  }
  const url = needs.tier === 'ingest' ? stack.ingest : stack.edges[region]
  return { url, ...tokens(), edges: stack.edges }
}
