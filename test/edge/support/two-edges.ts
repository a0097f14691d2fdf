// A real one-region stack, and beside its edge a cramped one: no aggregator, one place in its queue.
import { vi } from 'vitest'
import { Resources } from '../../../node/server/resources.ts'
import { ensureSigningKeys, publicKeySet } from '../../../ops/keys/signing-keys.ts'
import { edgeVariables } from '../../../ops/workerd/edge-worker.ts'
import { edgeUser } from '../../../shared/settings/replica.ts'
import { startOwnEdge } from '../../harness/plain-edge.ts'
import { startScriptedLlm } from '../../harness/scripted-llm.ts'
import { startTestStack } from '../../harness/stack.ts'

export const METRICS_TOKEN = 'for-prometheus-only'
export const ALLOWED_ORIGIN = 'https://app.example'

function startCrampedEdge(stack, llms, jwks) {
  return startOwnEdge(
    stack.data,
    'cramped',
    edgeVariables({
      edge: {
        ...{ region: 'eu', nodeId: 'cramped', auth: { jwks }, llms },
        overflow: [stack.addresses.edges.eu],
        admission: { queueMax: 1, keywordShare: 0 },
        cors: { origins: [ALLOWED_ORIGIN] },
      },
      replica: { regions: { eu: { servers: [`ws://127.0.0.1:${stack.nats.current.websocketPort}`] } } },
      natsPassword: stack.natsAccess.passwordOf(edgeUser('eu')),
      metricsToken: METRICS_TOKEN,
    }),
  )
}

export function startTwoEdges() {
  return Resources.acquire(async (resources) => {
    let logs = ''
    const stderr = vi.spyOn(process.stderr, 'write').mockImplementation((bytes) => {
      logs += bytes
      return true
    })
    resources.defer(() => stderr.mockRestore())
    const llm = resources.keep(await startScriptedLlm(), (server) => server.close())
    const llms = [{ url: llm.url }]
    const options = { regions: ['eu'], llms, logLevel: 'debug', edge: { caches: { semantic: true } } }
    const stack = resources.keep(await startTestStack(options), (running) => running.close())
    const jwks = publicKeySet(await ensureSigningKeys(stack.data))
    const cramped = resources.keep(await startCrampedEdge(stack, llms, jwks), (edge) => edge.stop())
    return {
      ...{ llm, stack },
      urls: { usual: stack.addresses.edges.eu, cramped: cramped.url },
      /** All that every tier has logged. */
      logs: () => logs,
      close: () => resources.release(),
    }
  })
}
