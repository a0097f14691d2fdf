import { NearsideError } from '../base/errors.ts'

/**
 * The rest of the path after `prefix`, decoded once. An id may hold slashes, encoded or not.
 * `.` and `..` never survive in a path, so where nothing follows the prefix, the query's `id` is taken.
 */
export function resourceName(address: string, prefix: string): string {
  const url = new URL(address)
  try {
    return decodeURIComponent(url.pathname.slice(prefix.length)) || (url.searchParams.get('id') ?? '')
  } catch (cause) {
    throw new NearsideError('invalid_request', 'The path is not valid percent-encoded UTF-8.', { cause })
  }
}
