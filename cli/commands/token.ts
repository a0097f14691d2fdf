import { Command, Option } from 'commander'
import { z } from 'zod'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { SCOPES } from '../../shared/http/authenticator.ts'
import { validateFilter } from '../../shared/shard/filter/validate.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import { limitsSchema } from '../../shared/wire/limits.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type CommonOptions, commaList } from '../common-options.ts'
import { durationSeconds, jsonObject } from '../flag-values.ts'

interface TokenFlags extends CommonOptions {
  tenant: string
  scope?: string[]
  filter?: Filter
  ttl: number
  subject?: string
  issuer?: string
  audience?: string
  tenantClaim?: string
}

const claimsSchema = z.object({
  '--tenant': tenantSchema,
  '--scope': z.array(z.enum(SCOPES)).min(1, 'must name a scope'),
})

async function run({
  data,
  tenant,
  scope = ['query'],
  filter,
  ttl,
  subject,
  issuer,
  audience,
  tenantClaim,
}: TokenFlags): Promise<void> {
  const given = { '--tenant': tenant, '--scope': scope.flatMap((scopes) => scopes.split(/\s+/)) }
  const scopes = parseWith(claimsSchema, given)['--scope']
  if (filter !== undefined) validateFilter(filter, limitsSchema.parse({}))
  const [key] = await ensureSigningKeys(new DataFolder(data))
  console.log(
    await signToken(key, { tenant, scopes, filter, ttlSeconds: ttl, subject, issuer, audience, tenantClaim }),
  )
}

export function command(): Command {
  return new Command('token')
    .description('print a JWT, signed with the keys in the data folder')
    .requiredOption('--tenant <name>', 'whose documents it reaches')
    .option('--scope <names>', `any of ${SCOPES.join(', ')} (default: query)`, commaList)
    .option('--filter <json>', 'ANDed to every query made with it', jsonObject)
    .addOption(
      new Option('--ttl <duration>', 'how long it is valid').argParser(durationSeconds).default(3600, '1h'),
    )
    .option('--subject <name>', 'who holds it, for the log of administrative actions (default: USER@HOST)')
    .option('--issuer <name>', 'the "iss" claim, if the tiers ask for one')
    .option('--audience <name>', 'the "aud" claim, likewise')
    .option('--tenant-claim <name>', 'the claim that names the tenant, likewise')
    .action(run)
}
