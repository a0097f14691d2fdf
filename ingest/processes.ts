/** Ingest processes keep no state, so the only way to know which there are is to ask. */
import { hostname } from 'node:os'
import type { ProcessStatus } from '../shared/wire/admin.ts'
import type { Core } from './stores/core.ts'

const SUBJECT = 'nearside-processes'
const REPLY_WAIT_MS = 250

/** `fault` says why this process is not ready, or null when it is. */
export function announceProcess(core: Core, fault: () => string | null): void {
  core.jetstream.connection.subscribe(SUBJECT, {
    callback: (error, question) => {
      const status: ProcessStatus = { name: `${hostname()}, process ${process.pid}`, fault: fault() }
      if (error === null) question.respond(JSON.stringify(status))
    },
  })
}

export async function listProcesses(core: Core): Promise<ProcessStatus[]> {
  const replies = await core.jetstream.connection.requestMany(SUBJECT, '', { maxWait: REPLY_WAIT_MS })
  const processes: ProcessStatus[] = []
  for await (const reply of replies) processes.push(reply.json())
  return processes.sort((a, b) => a.name.localeCompare(b.name))
}
