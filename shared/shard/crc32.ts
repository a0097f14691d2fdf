// CRC-32 as in gzip, eight bytes at a step. Web Crypto's digests are asynchronous, and writing is not.

let tables: Int32Array | undefined

/** Table `n` gives the effect of a byte that `n` more follow. */
function buildTables(): Int32Array {
  const built = new Int32Array(8 * 256)
  for (let byte = 0; byte < 256; byte++) {
    let crc = byte
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0)
    built[byte] = crc
  }
  for (let index = 256; index < built.length; index++) {
    const previous = built[index - 256]
    built[index] = (previous >>> 8) ^ built[previous & 255]
  }
  return built
}

/** Continues from the checksum of the bytes before. */
export function crc32(bytes: Uint8Array, before: number): number {
  tables ??= buildTables()
  const table = tables
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  let crc = ~before
  let offset = 0
  for (const last = bytes.length - 8; offset <= last; offset += 8) {
    const low = words.getInt32(offset, true) ^ crc
    const high = words.getInt32(offset + 4, true)
    crc =
      table[1792 + (low & 255)] ^
      table[1536 + ((low >>> 8) & 255)] ^
      table[1280 + ((low >>> 16) & 255)] ^
      table[1024 + (low >>> 24)] ^
      table[768 + (high & 255)] ^
      table[512 + ((high >>> 8) & 255)] ^
      table[256 + ((high >>> 16) & 255)] ^
      table[high >>> 24]
  }
  for (; offset < bytes.length; offset++) crc = (crc >>> 8) ^ table[(crc ^ bytes[offset]) & 255]
  return ~crc >>> 0
}
