import { resolve } from 'node:path'
import { shellWord } from '../../node/system/shell-word.ts'
import type { DataFolder } from '../data/data-folder.ts'

/** It names the data folder in full: with another one, the command would make keys that no tier accepts. */
export function tokenCommand(data: DataFolder, tenant: string, scopes: string): string {
  return `npx nearside token --tenant ${shellWord(tenant)} --scope ${scopes} --data ${shellWord(resolve(data.root))}`
}
