import { DEFAULT_EMBEDDER, DEFAULT_RERANKER } from '../../node/models/presets.ts'
import { CONFIG_FORMAT, DEFAULT_PORTS } from './config-schema.ts'
import { isLoopback } from './nats-nodes.ts'

export interface FleetOutline {
  regions: readonly string[]
  natsHosts: readonly string[]
}

function nodeLine(host: string, at: number, hosts: readonly string[]): string {
  const offset = hosts.slice(0, at).filter((earlier) => earlier === host).length
  const { nats, websocket, route } = DEFAULT_PORTS
  const routePort = hosts.length > 1 ? `, routePort = ${route + offset}` : ''
  return `  { host = ${JSON.stringify(host)}, port = ${nats + offset}, websocketPort = ${websocket + offset}${routePort} },`
}

function regionTable(region: string, at: number): string {
  const { edge, edgeAdmin, aggregator } = DEFAULT_PORTS
  // Only three edges fit below ingest's port.
  const edgePort = edge + at + (at < 3 ? 0 : 100)
  const ports = `aggregators = ["http://127.0.0.1:${aggregator + at}"]
edge = { port = ${edgePort}, adminPort = ${edgeAdmin + at} }
aggregator = { port = ${aggregator + at} }`
  if (at > 0) return `[regions.${region}]\n${ports}\n`
  return `# A region's questions and passages go only to the servers that its table names.
# Its "edge" and "aggregator" override the tables above; these ports let every region share a machine.
[regions.${region}]
${ports}
# Where its edges reach NATS, if not at the nodes' own addresses.
# websockets = ["wss://nats.example.com"]
# In order of preference. Without one, answers are extractive. The key is NEARSIDE_LLM_API_KEY.
# llms = [{ url = "http://127.0.0.1:8000/v1" }]
# Reranks instead of the aggregator's own cores. The key is NEARSIDE_RERANK_API_KEY.
# rerankServer = { url = "http://127.0.0.1:8002/v1" }
`
}

/** The text of a new `nearside.toml`. */
export function configTemplate({ regions, natsHosts }: FleetOutline): string {
  const host = natsHosts.every(isLoopback) ? '127.0.0.1' : '0.0.0.0'
  return `# A Nearside fleet. Every machine gets this file, so it holds no secret.
# docs/configuration.md lists every key. After changing [nats] or the regions, run \`nearside init\` again.
format = ${CONFIG_FORMAT}
logLevel = "info"

[nats]
# One node, or a cluster of three that survives the loss of any one.
nodes = [
${natsHosts.map(nodeLine).join('\n')}
]
# Paths on each node. Set this if edges or pipelines reach NATS over a network that you do not trust.
# tls = { certFile = "/etc/nats/cert.pem", keyFile = "/etc/nats/key.pem" }

[auth]
# Tokens from \`nearside token\` are accepted. To accept your identity provider's as well:
# jwksUrl = "https://login.example.com/.well-known/jwks.json"
# issuer = "https://login.example.com/"
# audience = "nearside"    # required
# tenantClaim = "org_id"
# scopeClaim = "scope"     # Okta's is "scp", and Entra's "roles"
# adminSubjects = []       # whose tokens may administer every tenant

[models]
# A Hugging Face name, or a folder from \`nearside models pull\`.
embedder = "${DEFAULT_EMBEDDER}"
reranker = "${DEFAULT_RERANKER}"

[ingest]
host = "${host}"
port = ${DEFAULT_PORTS.ingest}
# Embeds instead of this machine's cores, with the same model. The key is NEARSIDE_EMBEDDING_API_KEY.
# embeddingServer = { url = "http://127.0.0.1:8001/v1" }

# Turns a table's Debezium events into documents; see docs/debezium.md.
# [[ingest.debezium]]
# table = "public.articles"
# id = "id"
# tenantColumn = "org"
# text = "body"

# Reads changes or Debezium events from Kafka; see docs/kafka.md.
# [[ingest.kafka]]
# brokers = ["kafka.example.com:9092"]
# topics = ["shop.public.articles"]
# format = "debezium"

[edge]
host = "${host}"
# By default one for each core. Each is a replica, with its own storage and this much memory for shards.
# processes = 4
# memoryBytesMax = 1_073_741_824
# Tenants that are loaded before the edge is ready, and never evicted.
# pinned = ["acme"]

[aggregator]
host = "${host}"

${regions.map(regionTable).join('\n')}`
}
