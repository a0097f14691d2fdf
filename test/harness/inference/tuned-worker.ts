import { loadModel } from '../../../worker/runtime/models/tuned.ts'
import { modelWorker } from './model-worker.ts'

export default modelWorker(loadModel)
