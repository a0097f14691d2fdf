import { loadModel } from '../runtime/models/onnx.ts'
import { createLiveEdge } from '../replica/live-edge.ts'

export { DirectoryObject } from '../replica/directory-object.ts'
export { ShardObject } from '../replica/shard-object.ts'

export default createLiveEdge(loadModel)
