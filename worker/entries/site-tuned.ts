import { loadModel } from '../models/tuned.ts'
import { createSite } from '../site/site.ts'

export default createSite(loadModel)
