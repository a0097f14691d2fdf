import type { EdgeSettings } from '../../shared/settings/edge.ts'

/** The part of `request.cf` that places a client. */
export interface Geo {
  country?: unknown
  continent?: unknown
}

/** A country outranks a continent; anywhere else belongs to the Worker's own region. */
export function regionOf(settings: EdgeSettings, where: Geo | undefined): string {
  const regions = Object.entries(settings.regions)
  const [name] =
    regions.find(([, { countries }]) => countries.some((country) => country === where?.country)) ??
    regions.find(([, { continents }]) => continents.some((continent) => continent === where?.continent)) ??
    []
  return name ?? settings.region
}

/** The settings as one region sees them. It inherits no upstream: that would send its documents elsewhere. */
export function settingsIn(settings: EdgeSettings, region: string): EdgeSettings {
  if (region === settings.region) return settings
  const { aggregators, overflow, llms } = settings.regions[region]
  return { ...settings, region, aggregators, overflow, llms }
}
