/** Which of a tenant's shards holds a document. Stored logs depend on this, so it can never change. */
export function shardOf(documentId: string, shardCount: number): number {
  // FNV-1a, then MurmurHash3's finalizer, since ids often differ only in their last character.
  let hash = 0x811c9dc5
  for (let at = 0; at < documentId.length; at += 1)
    hash = Math.imul(hash ^ documentId.charCodeAt(at), 0x01000193)
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return ((hash ^ (hash >>> 16)) >>> 0) % shardCount
}
