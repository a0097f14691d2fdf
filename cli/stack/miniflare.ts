// Node and miniflare each bring an undici, and the first to load supplies the connections of every `fetch`.
// With miniflare's, Node's `fetch` throws on a 421, so this makes Node load its own before.
new Headers()

export const Miniflare: typeof import('miniflare').Miniflare = (await import('miniflare')).Miniflare

export type Miniflare = InstanceType<typeof Miniflare>
