import { isIP } from 'node:net'

const PRIVATE_HOST =
  /^(?:[^.[]+|.*\.(?:localhost|local|internal)|(?:0|10|127|169\.254|192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d+)+|\[(?:::1?|f[cde].*)\])$/

/** What is wrong with a Worker on Cloudflare calling `url`, going by the address alone. */
export function reachabilityWarning(url: string): string | undefined {
  const { hostname, protocol, origin } = new URL(url)
  if (PRIVATE_HOST.test(hostname)) return `Cloudflare cannot reach ${origin}, which is a private address.`
  if (isIP(hostname.replace(/^\[|\]$/g, '')))
    return `Cloudflare cannot reach ${origin}, since a Worker cannot fetch an IP address. Give it a DNS name.`
  if (protocol === 'https:' || protocol === 'wss:') return undefined
  return `${origin} has no TLS, so secrets and passages would cross the internet as they are.`
}
