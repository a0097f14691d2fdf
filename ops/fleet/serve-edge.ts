import { existsSync, rmSync } from 'node:fs'
import { availableParallelism, hostname } from 'node:os'
import { installEdgeModel } from '../../node/models/edge-assets.ts'
import { prepareModel } from '../../node/models/prepare.ts'
import { type Address, requireFreePort, serveHttp } from '../../node/server/http-server.ts'
import { DataFolder } from '../data/data-folder.ts'
import { claimStack } from '../data/running-stack.ts'
import { adminApp } from '../workerd/admin-app.ts'
import { EdgeSupervisor } from '../workerd/edge-supervisor.ts'
import { edgeVariables, liveBundle } from '../workerd/edge-worker.ts'
import { openSharedSocket } from '../workerd/shared-socket.ts'
import { writeWorkerdConfig } from '../workerd/workerd-config.ts'
import { modelIn } from './config.ts'
import { prepareConfigured, type ServedTier, type Serving } from './serving.ts'
import { edgeConfigurationOf } from './tier-settings.ts'

/** Where an edge keeps its files. */
export interface EdgeFolders {
  workerdConfig: string
  assetsDir: string
  /** One for each process. */
  storageDirs: string[]
}

function claimFolders({ config, data, resources }: Serving, region: string): EdgeFolders {
  // Windows cannot hand one socket to several processes.
  const processes =
    process.platform === 'win32' ? 1 : (config.regions[region].edge.processes ?? availableParallelism())
  const folder = new DataFolder(data.create().path('replicas', region)).create()
  resources.keep(claimStack(folder), (claim) => claim.release())
  const storageOf = (index: number): string => folder.path(`process-${index}`)
  // Nothing would ever delete a document from a replica that no longer runs.
  for (let index = processes; existsSync(storageOf(index)); index += 1)
    rmSync(storageOf(index), { recursive: true })
  return {
    workerdConfig: folder.path('workerd.capnp'),
    assetsDir: folder.path('assets'),
    storageDirs: Array.from({ length: processes }, (_, index) => storageOf(index)),
  }
}

export async function serve(serving: Serving, region: string, folders?: EdgeFolders): Promise<ServedTier> {
  const { config, secrets, address, log, resources } = serving
  const { adminHost, adminPort, firstProcessPort, drainMs } = config.regions[region].edge
  const configuration = edgeConfigurationOf(config, region, secrets)
  const { workerdConfig, assetsDir, storageDirs } = folders ?? claimFolders(serving, region)

  const embedder = await prepareConfigured(config, config.models.embedder)
  await installEdgeModel(embedder, assetsDir)
  for (const name of config.models.otherEmbedders) {
    await installEdgeModel(
      await prepareModel(modelIn(config, name), { runtime: embedder.runtime }),
      assetsDir,
    )
  }
  configuration.edge.model = embedder.identity.fingerprint
  configuration.replica.name = config.regions[region].edge.name ?? `${hostname()}:${address.port}`
  // Only Cloudflare has jurisdictions, and workerd throws on one.
  configuration.replica.regions[region].jurisdiction = undefined
  const variables = edgeVariables(configuration)
  const program = writeWorkerdConfig(workerdConfig, liveBundle(embedder.runtime), variables)

  const socket = resources.keep(await openSharedSocket(`the ${region} edge`, address), (open) => open.close())
  const addressOf = (index: number): Address =>
    firstProcessPort ? { host: address.host, port: firstProcessPort + index } : { host: '127.0.0.1', port: 0 }
  const addresses = storageDirs.map((_, index) => addressOf(index))
  for (const own of addresses) await requireFreePort(`a process of the ${region} edge`, own)
  const supervisor = new EdgeSupervisor({
    program,
    variables,
    assetsDir,
    storageDirs,
    socket,
    addresses,
    log,
  })
  const admin = await serveHttp(
    `the ${region} edge's "adminPort"`,
    { host: adminHost, port: address.port && adminPort },
    adminApp(supervisor, log).fetch,
  )
  resources.defer(() => admin.close())
  resources.defer(() => supervisor.stop(drainMs))
  await supervisor.start()
  return { url: socket.url, adminUrl: admin.url }
}
