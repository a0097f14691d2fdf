#!/usr/bin/env node
import { readdirSync, readFileSync } from 'node:fs'
import { Command, CommanderError, Option } from 'commander'
import { packagePath } from '../node/system/package-path.ts'
import { messageOf, NearsideError } from '../shared/base/errors.ts'
import { toProblem } from '../shared/wire/problem.ts'

function addCommonOptions(command: Command): void {
  command.exitOverride()
  for (const child of command.commands) addCommonOptions(child)
  if (command.commands.length > 0) return
  const data = new Option('--data <dir>', "keys, state and the running stack's addresses")
  command.addOption(data.default('.nearside').env('NEARSIDE_DATA')).option('--json', 'print JSON')
}

/** Each file in `commands/` is a command. Only the one named is loaded, so that `token` starts at once. */
async function loadCommands(named: string | undefined): Promise<Command[]> {
  const folder = new URL('commands/', import.meta.url)
  const all = readdirSync(folder).filter((file) => file.endsWith('.js'))
  const files = all.includes(`${named}.js`) ? [`${named}.js`] : all
  return Promise.all(files.map(async (file) => (await import(new URL(file, folder).href)).command()))
}

function report(error: unknown): void {
  const expected = error instanceof NearsideError || (error instanceof Error && 'syscall' in error)
  console.error(expected ? `nearside: ${messageOf(error)}` : error)
  if (process.argv.includes('--json')) {
    console.log(JSON.stringify({ ...toProblem(error), detail: messageOf(error) }))
  }
}

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
)

const { version, description } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'))
const program = new Command('nearside').description(description).version(version).enablePositionalOptions()
for (const command of await loadCommands(process.argv[2])) program.addCommand(command)
addCommonOptions(program)

try {
  await program.parseAsync()
} catch (error) {
  if (!(error instanceof CommanderError)) report(error)
  process.exitCode = error instanceof CommanderError ? error.exitCode : 1
}
