/** What happens when a call to a Durable Object throws, and which objects cannot start. */
import { LRUCache } from 'lru-cache'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { consoleLogger } from '../runtime/console-logger.ts'

const FAILED_OBJECTS_MAX = 32

/** What the runtime adds to an error. */
interface ObjectError {
  retryable?: boolean
  overloaded?: boolean
  durableObjectReset?: boolean
}

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>

export interface ObjectAddress {
  name: string
  id: DurableObjectId
  /** A stub that has thrown may go on throwing, so each attempt gets a new one. */
  newStub(): unknown
}

// At any `logLevel`: on a self-hosted edge, `ops/workerd/edge-storage.ts` finds a damaged file by this line.
const log = consoleLogger('error')
const failed = new LRUCache<string, ObjectAddress>({ max: FAILED_OBJECTS_MAX })

async function call(object: ObjectAddress, method: string, args: unknown[]): Promise<unknown> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await (object.newStub() as Methods)[method](...args)
    } catch (cause) {
      const { retryable, overloaded, durableObjectReset } = (cause ?? {}) as ObjectError
      // Trying again would add to the load.
      if (overloaded)
        throw new NearsideError('overloaded', "This edge's replica is too busy; try again shortly.", {
          cause,
        })
      if ((retryable || durableObjectReset) && attempt === 1) continue
      const fields = { object: object.name, objectId: String(object.id), method, cause: messageOf(cause) }
      log.error(fields, 'a Durable Object failed')
      failed.set(object.name, object)
      throw new NearsideError('unavailable', "This edge's replica failed, and its log says why; try again.", {
        cause,
      })
    }
  }
}

/** A stub whose calls are tried once more if the runtime says that they may be, and otherwise fail as a 503. */
export function retryingStub<Stub extends object>(object: ObjectAddress): Stub {
  return new Proxy({} as Stub, {
    get:
      (_, method: string) =>
      (...args: unknown[]) =>
        call(object, method, args),
  })
}

/** Throws while any object that has failed in this isolate still cannot start. */
export async function requireObjectsStart(): Promise<void> {
  await Promise.all(
    [...failed.values()].map(async (object) => {
      await call(object, 'ping', [])
      failed.delete(object.name)
    }),
  )
}
