export const INGEST_USER = 'ingest'
export const PUBLISHER_USER = 'publisher'

export function regionalIngestUser(region: string): string {
  return `${INGEST_USER}-${region}`
}
