import { NearsideError } from '../../shared/base/errors.ts'

/** Read as curl reads it: the lower-case name first, and `http://` if no scheme is given. */
function proxyIn(name: string): string {
  const value = process.env[name.toLowerCase()] || process.env[name] || ''
  const url = value === '' || value.includes('://') ? value : `http://${value}`
  if (url === '' || (/^https?:/i.test(url) && URL.canParse(url))) return url
  // Its value may hold a password.
  throw new NearsideError(
    'invalid_config',
    `${name} must be an address such as http://proxy.example.com:3128.`,
  )
}

/** `fetch`, through the proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose. Node's own ignores them. */
export async function fetchThroughProxy(url: string | URL, init: RequestInit): Promise<Response> {
  const [httpProxy, httpsProxy] = [proxyIn('HTTP_PROXY'), proxyIn('HTTPS_PROXY')]
  if (httpProxy === '' && httpsProxy === '') return fetch(url, init)
  // The first undici to load supplies the connections of every `fetch`, so this makes Node load its own before.
  new Headers()
  const undici = await import('undici')
  // Most proxies open tunnels only to port 443, so plain HTTP is forwarded instead.
  const dispatcher = new undici.EnvHttpProxyAgent({ httpProxy, httpsProxy, proxyTunnel: false })
  return undici.fetch(url, { ...(init as import('undici').RequestInit), dispatcher }) as Promise<Response>
}
