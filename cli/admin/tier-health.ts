import { messageOf } from '../../shared/base/errors.ts'
import type { EdgeStatus, Status } from '../../shared/wire/admin.ts'

const PROBE_TIMEOUT_MS = 8000

export interface TierStatus {
  tier: string
  /** Its address or, where only its name is known, that. */
  url: string
  ready: boolean
  detail?: string
}

export async function probe(tier: string, url: string): Promise<TierStatus> {
  try {
    const response = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
    const { detail } = (await response.json()) as { detail?: string }
    return { tier, url, ready: response.ok, detail }
  } catch (error) {
    return { tier, url, ready: false, detail: messageOf((error as Error).cause ?? error) }
  }
}

function tierOf(tier: string, url: string, fault: string | null): TierStatus {
  return { tier, url, ready: fault === null, detail: fault ?? undefined }
}

export function edgeLabel({ name, id }: Pick<EdgeStatus, 'name' | 'id'>): string {
  return `${name} (${id})`
}

export function natsTiers({ natsNodes }: Status): TierStatus[] {
  return natsNodes.map(({ name, fault }) => tierOf('nats', name, fault))
}

/** An aggregator is as its region's edges find it, since nothing else need be able to reach it. */
function regionTiers(region: string, edges: readonly EdgeStatus[]): TierStatus[] {
  if (edges.length === 0) return [tierOf(`edge ${region}`, '-', 'none has reported in the last day')]
  const aggregators = new Map<string, string | null>()
  for (const edge of edges.filter(({ state }) => state === 'up')) {
    for (const { url, fault } of edge.aggregators)
      aggregators.set(url, aggregators.get(url) ?? (fault && `from ${edgeLabel(edge)}, ${fault}`))
  }
  return [
    ...edges.map((edge) => ({
      tier: `edge ${region}`,
      url: edgeLabel(edge),
      ready: edge.state !== 'silent',
      detail: edge.state === 'up' ? undefined : `${edge.state} since ${edge.reportedAt}`,
    })),
    ...[...aggregators].map(([url, fault]) => tierOf(`aggregator ${region}`, url, fault)),
  ]
}

/** The tiers of a fleet, as ingest knows them. */
export function fleetTiers({ ingestProcesses, regions, edges }: Status): TierStatus[] {
  return [
    ...ingestProcesses.map(({ name, fault }) => tierOf('ingest', name, fault)),
    ...regions.flatMap((region) =>
      regionTiers(
        region,
        edges.filter((edge) => edge.region === region),
      ),
    ),
  ]
}

/** An edge that was shut down for good is listed for another day, so one that is silent among others is no fault. */
export function allWell(tiers: readonly TierStatus[]): boolean {
  const hasStandIn = ({ tier }: TierStatus): boolean =>
    tier.startsWith('edge ') && tiers.some((other) => other.tier === tier && other.ready)
  return tiers.every((each) => each.ready || hasStandIn(each))
}
