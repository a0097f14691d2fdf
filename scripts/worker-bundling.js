/** What esbuild needs to know to make any module that workerd can run. */
export const WORKER_BUNDLING = {
  bundle: true,
  format: 'esm',
  target: 'es2024',
  conditions: ['workerd', 'worker', 'browser'],
  external: ['cloudflare:*'],
  loader: { '.wasm': 'copy', '.html': 'text', '.txt': 'text' },
  logLevel: 'warning',
}
