import { NearsideError } from './errors.ts'

/** Refuses stored data that a later release wrote. */
export function requireReadable(name: string, version: number, newestKnown: number): void {
  if (version <= newestKnown) return
  const detail = `The ${name} has format ${version}, and this release reads up to ${newestKnown}; upgrade it.`
  throw new NearsideError('unsupported_format', detail)
}
