// The vector index's kernel: an HNSW graph over SQ8 codes. `../graph-kernel.ts` documents each export.
export { bytesFor, capacityFor, create, grow, imageBytesFor } from './layout'
export { insert } from './linking'
export {
  blockCount,
  capacity,
  clearAllowed,
  deadCount,
  labelOf,
  nodeCount,
  remove,
  reveal,
  transferAddress,
} from './nodes'
export { sweep } from './repair'
export { setQuery } from './scoring'
export { scan, scanPosition, search } from './search'
export { readNodes, startWriting, writeNodes } from './transfer'
