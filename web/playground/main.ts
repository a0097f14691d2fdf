import { PLAYGROUND_SETTINGS_PATH, type PlaygroundSettings } from '../../shared/wire/playground.ts'
import { isTyping } from '../parts/dom.ts'
import { Connection } from './connection.ts'
import { DocumentList } from './document-list.ts'
import { byId, showProblem } from './dom.ts'
import { Editor } from './editor.ts'
import { PassageList } from './passage-list.ts'
import { QueryForm } from './query-form.ts'
import { Querying } from './querying.ts'

const query = byId('query', HTMLInputElement)

// Heard from the start, so that a question typed while the settings load is not lost.
const form = new QueryForm(() => started.then((querying) => querying?.send()))

function startEditing(connection: Connection, querying: Querying, passages: PassageList): DocumentList {
  const editor = new Editor(connection, (writeToken) => {
    void querying.send(writeToken)
    void documents.load()
  })
  const documents = new DocumentList(connection, (id) => editor.open(id, ''))
  passages.onEdit = ({ documentId, text }) => editor.open(documentId, text)
  return documents
}

async function start(): Promise<Querying> {
  const response = await fetch(PLAYGROUND_SETTINGS_PATH)
  if (!response.ok)
    throw new Error(`The edge answered ${response.status} for the page's settings. Reload it.`)
  const settings: PlaygroundSettings = await response.json()
  const connection = new Connection(settings)
  const passages = new PassageList()
  const querying = new Querying(connection, form, passages)
  const documents = settings.ingest ? startEditing(connection, querying, passages) : undefined
  passages.onFilter = (field, value) => form.filter.add(field, value)

  let { tenant } = connection
  connection.onChange = (what) => {
    // One tenant's answers must not be sent as another's history.
    if (connection.tenant !== tenant) querying.startAnew()
    tenant = connection.tenant
    if (what === 'token') void documents?.load()
    if (what === 'token' && !connection.lacksToken) query.focus()
    void querying.send()
  }
  byId('new-conversation', HTMLElement).addEventListener('click', () => {
    querying.startAnew()
    form.clear()
    query.focus()
  })
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape' && byId('query-form', HTMLElement).ariaBusy === 'true') querying.stop()
    else if (event.key === '/' && !isTyping(event) && !event.ctrlKey && !event.metaKey) query.select()
    else return
    event.preventDefault()
  })
  if (!connection.lacksToken) query.focus()
  return querying
}

const started: Promise<Querying | undefined> = start().catch(
  (error: unknown) => void showProblem(byId('problem', HTMLElement), error),
)
