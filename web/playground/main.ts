import { PLAYGROUND_SETTINGS_PATH, type PlaygroundSettings } from '../../shared/wire/playground.ts'
import { Connection } from './connection.ts'
import { byId, showProblem } from './dom.ts'
import { Editor } from './editor.ts'
import { PassageList } from './passage-list.ts'
import { readRequest } from './query-form.ts'
import { Querying } from './querying.ts'

const form = byId('query-form', HTMLFormElement)
const query = byId('query', HTMLInputElement)
const problem = byId('problem', HTMLElement)

async function start(): Promise<Querying> {
  const response = await fetch(PLAYGROUND_SETTINGS_PATH)
  if (!response.ok)
    throw new Error(`The edge answered ${response.status} for the page's settings. Reload it.`)
  const settings: PlaygroundSettings = await response.json()
  const connection = new Connection(settings)
  const passages = new PassageList()
  const querying = new Querying(connection, passages)

  const editor = settings.ingest
    ? new Editor(connection, (writeToken) => querying.repeat(writeToken))
    : undefined
  if (editor) passages.onEdit = ({ documentId, text }) => editor.open(documentId, text)
  connection.onChange = (what) => {
    if (what === 'token') editor?.forgetStored()
    if (what === 'token' && !connection.lacksToken) query.focus()
    void querying.repeat()
  }

  addEventListener('keydown', (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement
    if (event.key === 'Escape' && form.ariaBusy === 'true') querying.stop()
    else if (event.key === '/' && !isTyping && !event.ctrlKey && !event.metaKey) query.select()
    else return
    event.preventDefault()
  })
  if (!connection.lacksToken) query.focus()
  return querying
}

const started = start()
started.catch((error: unknown) => showProblem(problem, error))

// Heard from the start, so that a question typed while the settings load is not lost.
form.addEventListener('submit', (event) => {
  event.preventDefault()
  const action = event.submitter?.getAttribute('value') === 'search' ? 'search' : 'ask'
  started
    .then((querying) => querying.send(action, readRequest()))
    .catch((error: unknown) => showProblem(problem, error))
})
