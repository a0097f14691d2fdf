import { loadModel } from '../runtime/models/tuned.ts'
import { createSite } from '../site/site.ts'

export default createSite(loadModel)
