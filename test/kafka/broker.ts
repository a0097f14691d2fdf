// A real Kafka broker from Maven, on loopback: one listener in plain text, and one with TLS and SASL.
import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Admin, Producer } from '@platformatic/kafka'
import { killWithParent } from '../../node/system/kill-with-parent.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { eventually, freePort } from '../harness/fleet.ts'
import { temporaryFolder } from '../harness/stack.ts'

const run = promisify(execFile)

export const USER = { username: 'nearside', password: 'a pass word' }

async function ensureJars() {
  const pom = join(import.meta.dirname, 'pom.xml')
  const folder = userCachePath(
    'kafka',
    createHash('sha256').update(readFileSync(pom)).digest('hex').slice(0, 12),
  )
  if (!existsSync(folder)) {
    await run('mvn', [
      '-q',
      '-B',
      '-f',
      pom,
      'dependency:copy-dependencies',
      `-DoutputDirectory=${folder}.part`,
    ])
    renameSync(`${folder}.part`, folder)
  }
  return join(folder, '*')
}

export async function startBroker() {
  const folder = temporaryFolder()
  const [plain, secure, controller] = [await freePort(), await freePort(), await freePort()]
  const [store, caFile, properties] = ['store.p12', 'ca.pem', 'server.properties'].map((name) =>
    join(folder, name),
  )
  const keytool = (...args) => run('keytool', [...args, '-keystore', store, '-storepass', 'secret'])
  await keytool('-genkeypair', '-keyalg', 'EC', '-dname', 'CN=localhost', '-ext', 'SAN=dns:localhost')
  await keytool('-exportcert', '-rfc', '-file', caFile)
  const login = 'org.apache.kafka.common.security'
  const settings = {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@127.0.0.1:${controller}`,
    listeners: `PLAINTEXT://127.0.0.1:${plain},SASL_SSL://127.0.0.1:${secure},CONTROLLER://127.0.0.1:${controller}`,
    'advertised.listeners': `PLAINTEXT://127.0.0.1:${plain},SASL_SSL://localhost:${secure}`,
    'controller.listener.names': 'CONTROLLER',
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT',
    'log.dirs': join(folder, 'logs'),
    'auto.create.topics.enable': false,
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 1000,
    'offsets.topic.num.partitions': 1,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'ssl.keystore.location': store,
    'ssl.keystore.password': 'secret',
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-512',
    'listener.name.sasl_ssl.plain.sasl.jaas.config': `${login}.plain.PlainLoginModule required user_${USER.username}="${USER.password}";`,
    'listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config': `${login}.scram.ScramLoginModule required;`,
  }
  writeFileSync(
    properties,
    Object.entries(settings)
      .map((entry) => entry.join('='))
      .join('\n'),
  )
  const java = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-cp', await ensureJars()]
  const scram = `SCRAM-SHA-512=[name=${USER.username},password="${USER.password}"]`
  await run('java', [
    ...java,
    'kafka.tools.StorageTool',
    'format',
    '-t',
    'bmVhcnNpZGUtdGVzdC1pZA',
    '-c',
    properties,
    '-S',
    scram,
  ])

  const brokers = [`127.0.0.1:${plain}`]
  const options = { clientId: 'test', bootstrapBrokers: brokers }
  const admin = new Admin(options)
  const producer = new Producer(options)
  let child: ChildProcess
  async function start() {
    child = spawn('java', [...java, 'kafka.Kafka', properties], { stdio: 'ignore' })
    killWithParent(child)
    await eventually('Kafka answers', () => admin.listTopics())
  }
  const stop = () => Promise.all([once(child, 'exit'), child.kill('SIGKILL')])
  await start()

  /** A value of null is a tombstone. */
  const message = (topic, key, value, headers = {}) => ({
    topic,
    key: Buffer.from(typeof key === 'string' ? key : JSON.stringify(key)),
    value: value === null ? null : Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)),
    headers: new Map(Object.entries(headers).map((pair) => pair.map((text) => Buffer.from(String(text))))),
  })
  return {
    ...{ brokers, secureBrokers: [`localhost:${secure}`], caFile, options, admin, message, start, stop },
    createTopic: (topic, partitions = 1) => admin.createTopics({ topics: [topic], partitions, replicas: 1 }),
    send: (messages, more = {}) =>
      eventually('Kafka takes the records', () => producer.send({ messages, ...more })),
    async close() {
      await Promise.allSettled([admin.close(), producer.close()])
      await stop()
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
