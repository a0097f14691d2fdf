/**
 * Replaces the signing key and the tier secrets in three steps, with a rolling restart after each.
 * Machines that are one step apart still understand each other, so no request is refused.
 */

import { writeJsonFile } from '../../node/system/json-file.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { ensureSigningKeys, newSigningKey, signingKeysPath } from '../keys/signing-keys.ts'
import { type Credentials, newSecret, saveCredentials } from './credentials.ts'

export const ROTATION_STEPS = ['begin', 'switch', 'finish'] as const

export type RotationStep = (typeof ROTATION_STEPS)[number]

const TIER_SECRETS_AFTER: Record<RotationStep, (secrets: string[]) => string[]> = {
  begin: ([used]) => [used, newSecret()],
  switch: (secrets) => secrets.toReversed(),
  finish: ([used]) => [used],
}

export async function rotate(data: DataFolder, credentials: Credentials, step: RotationStep): Promise<void> {
  const { rotation } = credentials
  const due = ROTATION_STEPS[rotation === null ? 0 : ROTATION_STEPS.indexOf(rotation.step) + 1]
  if (step !== due)
    throw new NearsideError('invalid_config', `The next step is \`nearside rotate ${due}\`, not "${step}".`)

  const keys = await ensureSigningKeys(data)
  const incoming = keys.find(({ kid }) => kid === rotation?.kid) ?? (await newSigningKey())
  const others = keys.filter((key) => key !== incoming)
  const keysAfter = { begin: [...others, incoming], switch: [incoming, ...others], finish: [incoming] }
  // The keys go first: after a crash between the two files, the same step can be run again.
  writeJsonFile(signingKeysPath(data), { keys: keysAfter[step] })
  for (const secrets of Object.values(credentials.regions))
    secrets.tier = TIER_SECRETS_AFTER[step](secrets.tier)
  saveCredentials(data, { ...credentials, rotation: step === 'finish' ? null : { step, kid: incoming.kid } })
}

/** NATS knows one password for each user, so these cannot overlap. */
export function replaceNatsPasswords(
  data: DataFolder,
  credentials: Credentials,
  users: readonly string[],
): void {
  const known = Object.keys(credentials.natsPasswords)
  for (const user of users) {
    if (!known.includes(user)) {
      throw new NearsideError('invalid_config', `NATS has no user "${user}", only ${known.join(', ')}.`)
    }
    credentials.natsPasswords[user] = newSecret()
  }
  saveCredentials(data, credentials)
}
