import { loadModel } from '../runtime/models/tuned.ts'
import { createLiveEdge } from '../replica/live-edge.ts'

export { DirectoryObject } from '../replica/directory-object.ts'
export { ShardObject } from '../replica/shard-object.ts'

export default createLiveEdge(loadModel)
