/** A URL's path cannot hold the segment `.` or `..`, even percent-encoded, so those names go in the query. */
export function resourcePath(prefix: string, name: string): string {
  return /^\.\.?$/.test(name) ? `${prefix}?id=${name}` : prefix + encodeURIComponent(name)
}
