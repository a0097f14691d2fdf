import { once } from 'node:events'
import { createServer } from 'node:http'
import { afterAll, expect, it } from 'vitest'
import { rankRemotely } from '../../shared/answer/aggregator-client.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { RANK_PATH } from '../../shared/wire/aggregator.ts'
import { simulateEdge } from './support/simulated-edge.ts'

const paths = []
const server = createServer((request, response) => {
  paths.push(request.url)
  if (request.url === '/elsewhere') response.writeHead(500).end()
  else response.writeHead(307, { location: '/elsewhere' }).end()
}).listen(0, '127.0.0.1')
await once(server, 'listening')
const url = `http://127.0.0.1:${server.address().port}`

afterAll(() => server.close())

it('sends no passages where an aggregator redirects them', async () => {
  await expect(rankRemotely({ passages: [] }, { url, secret: 's' })).rejects.toThrow('status 307')
  expect(paths.splice(0)).toEqual([RANK_PATH])
})

it('sends no question or token where an overflow edge redirects them', async () => {
  const { send, clock, world } = await simulateEdge({ overflow: [url] })
  world.loadError = new NearsideError('model_missing', 'The assets lack the model.')
  // The server answers in real time, so no deadline may pass meanwhile.
  clock.io = async () => {}
  clock.after = (ms, then) => {
    const timer = setTimeout(then, ms)
    return () => clearTimeout(timer)
  }
  const { steps } = await send('/v1/search', { query: 'kettle', budgetMs: 60_000 })
  expect([steps, paths.splice(0)]).toEqual([['vector:model_missing'], ['/v1/search']])
})
