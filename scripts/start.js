// `npm start`: builds what is missing, then is `nearside dev`. It uses no shell syntax, so it runs on Windows too.
const PARENT_CHECK_MS = 250

// npm passes SIGTERM only to the shell that it ran this in, and some shells end without passing it on.
const parent = process.ppid
const check = setInterval(() => {
  if (process.ppid === parent) return
  clearInterval(check)
  process.kill(process.pid, 'SIGTERM')
}, PARENT_CHECK_MS).unref()

await import('./setup.js')
process.argv.splice(2, 0, 'dev')
await import('../dist/cli/main.js')
