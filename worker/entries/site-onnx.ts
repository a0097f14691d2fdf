import { loadModel } from '../models/onnx.ts'
import { createSite } from '../site/site.ts'

export default createSite(loadModel)
