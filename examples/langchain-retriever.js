// A LangChain.js retriever over Nearside. Needs `npm install @langchain/core`.
//
//   NEARSIDE_TOKEN=$(npx nearside token --tenant demo) node langchain-retriever.js http://127.0.0.1:8787 "descale a kettle"
import { Document } from '@langchain/core/documents'
import { BaseRetriever } from '@langchain/core/retrievers'
import { NearsideClient } from 'nearside'

class NearsideRetriever extends BaseRetriever {
  lc_namespace = ['nearside', 'retrievers']

  /** `request` holds any fields of a search but the query, such as `topK`, `filter` and `rerank`. */
  constructor({ client, request, ...fields }) {
    super(fields)
    this.client = client
    this.request = request
  }

  async _getRelevantDocuments(query) {
    const { candidates } = await this.client.search({ ...this.request, query })
    return candidates.map(
      ({ id, text, title, url, page, score, metadata }) =>
        new Document({ id, pageContent: text, metadata: { ...metadata, title, source: url, page, score } }),
    )
  }
}

const [edgeUrl, question] = process.argv.slice(2)
const client = new NearsideClient({ edgeUrl, token: process.env.NEARSIDE_TOKEN })
const retriever = new NearsideRetriever({ client, request: { topK: 3 } })

// It composes like any other runnable: pipe this on into a prompt and a chat model.
const context = retriever.pipe((documents) =>
  documents.map(({ pageContent, metadata }) => `${metadata.source}\n${pageContent}`).join('\n\n'),
)
console.log(await context.invoke(question))
