// Publishes changes as a pipeline would. Needs `npm install @nats-io/transport-node @nats-io/jetstream`.
//
//   node publish-over-nats.js nats://127.0.0.1:4222 demo
import { jetstream } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { changesSubject } from 'nearside'

// With versions, a change that is sent twice or arrives late does no harm.
const changes = [
  { op: 'upsert', id: 'hours', version: 1, title: 'Opening hours', text: 'The shop closes at five.' },
  { op: 'upsert', id: 'sale', version: 1, title: 'Spring sale', text: 'Teapots are half price.' },
  { op: 'upsert', id: 'hours', version: 2, title: 'Opening hours', text: 'The shop closes at six.' },
  { op: 'delete', id: 'sale', version: 2 },
]

const [servers, tenant] = process.argv.slice(2)
const connection = await connect({ servers })
try {
  const stream = jetstream(connection)
  for (const change of changes) {
    // The acknowledgement means that the change is on disk. If it is then rejected, `nearside status` says why.
    const { seq } = await stream.publish(changesSubject(tenant), JSON.stringify(change))
    console.log(`${change.op} ${change.id} is stored at ${seq}`)
  }
} finally {
  await connection.close()
}
