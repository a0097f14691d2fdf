/** A smaller body fits one packet anyway. */
const COMPRESSED_BYTES_MIN = 1200

/** A JSON reply, gzipped for a client that takes it. Cloudflare does that itself, and better; plain workerd does not. */
export function jsonReply(request: Request, json: string, headers: Record<string, string> = {}): Response {
  const takesGzip = /\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))/i.test(
    request.headers.get('accept-encoding') ?? '',
  )
  const compresses = takesGzip && json.length >= COMPRESSED_BYTES_MIN && request.cf?.colo === undefined
  // The runtime encodes the body as this header says.
  const encoding = compresses ? { 'content-encoding': 'gzip' } : undefined
  return new Response(json, {
    headers: { 'content-type': 'application/json', vary: 'Accept-Encoding', ...encoding, ...headers },
  })
}
