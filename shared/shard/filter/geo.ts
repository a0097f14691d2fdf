import { isJsonObject } from '../../wire/json-object.ts'

/** In degrees. */
export interface Point {
  lat: number
  lon: number
}

export interface Circle extends Point {
  km: number
}

const EARTH_RADIUS_KM = 6371.0088
const RADIANS_PER_DEGREE = Math.PI / 180

export function isPoint(value: unknown): value is Point {
  if (!isJsonObject(value)) return false
  const { lat, lon } = value
  return typeof lat === 'number' && typeof lon === 'number' && Math.abs(lat) <= 90 && Math.abs(lon) <= 180
}

/** By the haversine distance on a sphere. */
export function encloses(circle: Circle, point: Point): boolean {
  const northward = Math.sin(((point.lat - circle.lat) * RADIANS_PER_DEGREE) / 2)
  const eastward = Math.sin(((point.lon - circle.lon) * RADIANS_PER_DEGREE) / 2)
  const narrowing = Math.cos(point.lat * RADIANS_PER_DEGREE) * Math.cos(circle.lat * RADIANS_PER_DEGREE)
  const haversine = Math.min(1, northward ** 2 + narrowing * eastward ** 2)
  return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(haversine)) <= circle.km
}

/** Latitudes outside which no point is enclosed, with a margin for rounding. */
export function latitudeBand(circle: Circle): { south: number; north: number } {
  const reachDegrees = circle.km / EARTH_RADIUS_KM / RADIANS_PER_DEGREE + 1e-5
  return { south: circle.lat - reachDegrees, north: circle.lat + reachDegrees }
}
