import { loadModel } from '../../worker/runtime/models/onnx.ts'
import { modelWorker } from '../../test/harness/inference/model-worker.ts'

export default modelWorker(loadModel)
