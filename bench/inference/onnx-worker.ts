import { loadModel } from '../../worker/models/onnx.ts'
import { modelWorker } from './model-worker.ts'

export default modelWorker(loadModel)
