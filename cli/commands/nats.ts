import { Command } from 'commander'
import { tierLogger } from '../../node/server/logger.ts'
import { runNatsServer } from '../../ops/nats/server-process.ts'
import { superviseNats } from '../../ops/nats/supervisor.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { stopSignal } from '../stop-signal.ts'

async function run(file: string): Promise<void> {
  const nats = await superviseNats(
    () => runNatsServer(file, console.error),
    tierLogger('info', { tier: 'nats' }),
  )
  const said = await Promise.race([stopSignal().stopped.then(() => null), nats.ended])
  if (said !== null) throw new NearsideError('unavailable', `nats-server ended.\n${said}`.trim())
  await nats.stop()
}

export function command(): Command {
  return new Command('nats')
    .description("run one of a fleet's NATS nodes until SIGTERM, and restart it after a full disk")
    .argument('<file>', "the node's nats-N.conf, which `nearside init` wrote")
    .action(run)
}
