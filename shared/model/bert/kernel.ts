/** The exports of `../assembly`, which documents them. Every parameter but the scalars is an address. */
export interface BertKernel {
  embedToken(word: number, position: number, segment: number, width: number, target: number): void
  layerNorm(
    matrix: number,
    rows: number,
    width: number,
    realWidth: number,
    norm: number,
    epsilon: number,
  ): void
  gelu(values: number, count: number): void
  quantizeRows(
    source: number,
    stride: number,
    rows: number,
    width: number,
    limit: number,
    panels: number,
  ): void
  linear(
    panels: number,
    rows: number,
    weights: number,
    inputs: number,
    outputs: number,
    target: number,
    stride: number,
    add: boolean,
  ): void
  attendHead(
    queries: number,
    keys: number,
    values: number,
    stride: number,
    queryCount: number,
    tokens: number,
    width: number,
    scale: number,
    scratch: number,
  ): void
}

/** AssemblyScript assumes that nothing lies below this address, and folds small offsets into loads. */
export const KERNEL_RESERVED_BYTES = 1024

const PAGE_BYTES = 65536

export function instantiateKernel(
  module: WebAssembly.Module,
  bytes: number,
): { kernel: BertKernel; memory: ArrayBuffer } {
  const pages = Math.ceil(bytes / PAGE_BYTES)
  const memory = new WebAssembly.Memory({ initial: pages, maximum: pages })
  const { exports } = new WebAssembly.Instance(module, { env: { memory } })
  return { kernel: exports as unknown as BertKernel, memory: memory.buffer }
}

export function panelsBytes(rows: number, width: number): number {
  return Math.ceil(rows / 4) * (32 + width * 8)
}

/** The largest activation for which `inputs` products with int8 weights add up within 31 bits. */
export function activationLimit(inputs: number): number {
  return Math.min(32767, Math.floor((2 ** 31 - 1) / (127 * inputs)))
}
