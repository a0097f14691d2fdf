import { loadModel } from '../../../worker/runtime/models/onnx.ts'
import { modelWorker } from './model-worker.ts'

export default modelWorker(loadModel)
