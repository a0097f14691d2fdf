// What an operator does to a tenant while it is written to, searched and struck by the other faults.
import { eventually } from '../fleet.ts'
import { alone, type Scene } from './scene.ts'
import { MODELS, pick, TENANTS } from './workload.ts'

const operators = Object.fromEntries(TENANTS.map((tenant) => [tenant, {}]))

function operate(act: (tenant: ReturnType<typeof tenantIn>, random: () => number) => Promise<unknown>) {
  return ({ traffic, random }: Scene) => {
    const name = pick(random, TENANTS)
    return alone(operators[name], () => act(tenantIn(traffic, name), random))
  }
}

export function tenantIn(traffic: Scene['traffic'], name: string) {
  const path = (route: string) => `/v1/${route}/${encodeURIComponent(name)}`
  const status = () => traffic.callIngest(name, path('tenants'))
  /** Once all that was asked for is applied and built. */
  async function settled() {
    await traffic.applied(name)
    return eventually(`${name} is built`, async () => {
      const now = await status()
      return now.building === null && now.standby?.generation !== null && now
    })
  }
  const set = (settings: object) => traffic.callIngest(name, path('tenants'), settings, 'PUT')
  return {
    settled,
    set,
    async changeModel(settings = {}) {
      const { model } = await settled()
      await set({ model: MODELS.find((other) => other !== model), ...settings })
    },
    /** Switches to the standby, which is a promotion or a rollback by its role. */
    async switchOver() {
      const { model, standby } = await settled()
      // Refused if a reply was lost and this is the second request, or if damage has just been found.
      await traffic.callIngest(
        name,
        path(standby.role === 'canary' ? 'promote' : 'rollback'),
        {},
        'POST',
        [409],
      )
      if ((await settled()).model !== model) traffic.counts.switches += 1
    },
  }
}

export const ROLLOUT_FAULTS = {
  'rebuild a tenant': operate((tenant) => tenant.set({ rebuild: true })),

  'change the shard count': operate(async (tenant, random) => {
    const { shardCount } = await tenant.settled()
    await tenant.set({
      shards: pick(
        random,
        [1, 2, 3].filter((count) => count !== shardCount),
      ),
    })
  }),

  'change the model': operate((tenant) => tenant.changeModel()),

  'promote a canary': operate(async (tenant) => {
    await tenant.changeModel({ canary: true })
    await tenant.switchOver()
  }),

  'roll a model back': operate(async (tenant) => {
    if ((await tenant.settled()).standby?.role !== 'previous') await tenant.changeModel()
    await tenant.switchOver()
  }),
}
