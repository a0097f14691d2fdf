import { loadModel } from '../runtime/models/onnx.ts'
import { createSite } from '../site/site.ts'

export default createSite(loadModel)
