import { FileBytes } from '../../documents/formats/file-bytes.ts'
import { FileText } from '../../documents/formats/file-text.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'

export function unusable(place: string, problem: string): NearsideError {
  return new NearsideError('unreadable_file', `Cannot use ${place}: ${problem.replace(/\.$/, '')}.`)
}

/** Calls `read` with each line that is not blank, however the file was saved, and adds the place to any error. */
export async function forEachLine(path: string, read: (line: string) => void): Promise<void> {
  let place = path
  let lineNumber = 0
  try {
    for await (const line of new FileText(new FileBytes(path)).lines()) {
      place = `${path}, line ${++lineNumber}`
      if (line.trim() !== '') read(line)
    }
  } catch (error) {
    // Only `nearside ingest` has that flag.
    throw unusable(place, messageOf(error).replace(/, or .* --encoding$/, ''))
  }
}
