// The operations of a BERT encoder. `../bert/encoder.ts` owns the memory and calls them in order.
// Matrices are row-major float32 unless named a panel (see panel.ts); strides are in bytes.
export { attendHead } from './attention'
export { linear } from './linear'
export { quantizeRows } from './panel'
export { embedToken, gelu, layerNorm } from './rowwise'
