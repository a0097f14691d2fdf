import { createLiveEdge } from '../replica/live-edge.ts'
import { loadModel } from '../runtime/models/tuned.ts'

export { DirectoryObject } from '../replica/directory-object.ts'
export { ShardObject } from '../replica/shard-object.ts'

export default createLiveEdge(loadModel)
