/** workerd compiles an imported `.wasm` file before the Worker starts. */
declare module '*.wasm' {
  const module: WebAssembly.Module
  export default module
}
