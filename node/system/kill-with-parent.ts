import { type ChildProcess, spawn } from 'node:child_process'
import type { Socket } from 'node:net'

/** Ends `child` when this process ends, even by SIGKILL: a watcher sees its pipe from us close. */
export function killWithParent(child: ChildProcess): void {
  const [program, ...args] =
    process.platform === 'win32'
      ? [process.execPath, '-e', `process.stdin.resume().on('close', () => process.kill(${child.pid}))`]
      : ['/bin/sh', '-c', `read _; kill -KILL ${child.pid}`]
  const watcher = spawn(program, args, {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
    windowsHide: true,
  })
  watcher.unref()
  ;(watcher.stdin as Socket).unref()
  // The id may soon be another process's.
  child.once('exit', () => watcher.kill('SIGKILL'))
}
