/** One subscriber usually holds a whole IPv6 /64, so that counts as one address. */
function networkOf(address: string): string {
  const ipv4 = address.match(/^\[?(?:::ffff:)?(\d+\.\d+\.\d+\.\d+)\]?(?::\d+)?$/i)?.[1]
  if (ipv4 !== undefined) return ipv4
  const [head, tail] = address
    .replace(/^\[|\](?::\d+)?$/g, '')
    .split('::')
    .map((half) => (half === '' ? [] : half.split(':')))
  const zeros = Array<string>(tail === undefined ? 0 : Math.max(0, 8 - head.length - tail.length)).fill('0')
  const groups = [...head, ...zeros, ...(tail ?? [])].slice(0, 4)
  return groups.map((group) => Number.parseInt(group, 16).toString(16)).join(':')
}

export function clientAddress(request: Request, proxyHeader: string | undefined): string {
  // A proxy appends the address that it saw; what comes before is the client's own claim.
  const proxied = proxyHeader && request.headers.get(proxyHeader)?.split(',').at(-1)?.trim()
  // Plain workerd knows the socket's address, and passes on a forged CF-Connecting-IP. Cloudflare replaces it.
  const socket = (request.cf as { clientIp?: string } | undefined)?.clientIp
  const address = proxied || socket || request.headers.get('cf-connecting-ip')
  return address ? networkOf(address) : 'unknown'
}
