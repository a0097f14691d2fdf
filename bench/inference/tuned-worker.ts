import { loadModel } from '../../worker/models/tuned.ts'
import { modelWorker } from './model-worker.ts'

export default modelWorker(loadModel)
