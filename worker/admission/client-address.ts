import ipaddr from 'ipaddr.js'

/** One subscriber usually holds a whole IPv6 /64, so that counts as one address. */
function networkOf(address: string): string {
  // Some proxies add the port.
  const host = /^\[(.*)\]|^([\d.]+):\d+$/.exec(address)?.findLast(Boolean) ?? address
  if (!ipaddr.isValid(host)) return 'unknown'
  const parsed = ipaddr.process(host)
  return parsed.toByteArray().slice(0, 8).join('.')
}

export function clientAddress(request: Request, proxyHeader: string | undefined): string {
  // A proxy appends the address that it saw; what comes before is the client's own claim.
  const proxied = proxyHeader && request.headers.get(proxyHeader)?.split(',').at(-1)?.trim()
  // Plain workerd knows the socket's address, and passes on a forged CF-Connecting-IP. Cloudflare replaces it.
  const socket = (request.cf as { clientIp?: string } | undefined)?.clientIp
  const address = proxied || socket || request.headers.get('cf-connecting-ip')
  return address ? networkOf(address) : 'unknown'
}
