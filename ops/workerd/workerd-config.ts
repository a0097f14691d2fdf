import { readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename } from 'node:path'
import { COMPATIBILITY_DATE, COMPATIBILITY_FLAGS, OBJECT_CLASSES, type WorkerBundle } from './edge-worker.ts'

/** The command that runs the edge, but for one process's own socket and folders. */
export interface WorkerdProgram {
  path: string
  args: string[]
}

// With no limit to press it, V8 lets garbage grow to twice the live heap before it collects.
// `gc` is for worker/runtime/garbage-collection.ts.
const V8_FLAGS = ['--max-semi-space-size=4', '--heap-growing-percent=25', '--expose-gc']

const quoted = (text: string): string => JSON.stringify(text)
const list = (items: readonly string[]): string =>
  `[${items.map((item) => `\n      ${item},`).join('')}\n    ]`

/** The variable through which the other tiers trust a private authority. */
function extraAuthorities(): string[] {
  const path = process.env.NODE_EXTRA_CA_CERTS
  return (
    (path &&
      readFileSync(path, 'utf8').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)) ||
    []
  )
}

/** Variables are named, not quoted, so that no secret reaches the disk or the process list. */
export function writeWorkerdConfig(
  path: string,
  bundle: WorkerBundle,
  variables: Record<string, string>,
): WorkerdProgram {
  const module = (kind: string, file: string): string =>
    `(name = ${quoted(basename(file))}, ${kind} = embed ${quoted(`/${basename(file)}`)})`
  const modules = [module('esModule', bundle.main), ...bundle.wasm.map((file) => module('wasm', file))]
  const bindings = [
    '(name = "ASSETS", service = "assets")',
    ...Object.keys(variables).map((name) => `(name = "${name}", fromEnvironment = "${name}")`),
    ...Object.entries(OBJECT_CLASSES).map(
      ([name, className]) => `(name = "${name}", durableObjectNamespace = "${className}")`,
    ),
  ]
  // Stored objects are found by their class's key.
  const classes = Object.values(OBJECT_CLASSES).map(
    (name) => `(className = "${name}", uniqueKey = "nearside-edge-${name}", enableSql = true)`,
  )
  const text = `using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  v8Flags = [${V8_FLAGS.map(quoted)}],
  sockets = [
    (name = "shared", http = (), service = "edge"),
    (name = "own", http = (), service = "edge"),
  ],
  services = [
    (name = "edge", worker = .edge),
    (name = "assets", disk = ()),
    (name = "storage", disk = (writable = true)),
    (name = "internet", network = (
      allow = ["public", "private", "local"],
      tlsOptions = (trustBrowserCas = true, trustedCertificates = [${extraAuthorities().map(quoted)}]),
    )),
  ],
);

const edge :Workerd.Worker = (
    compatibilityDate = "${COMPATIBILITY_DATE}",
    compatibilityFlags = [${COMPATIBILITY_FLAGS.map(quoted)}],
    modules = ${list(modules)},
    bindings = ${list(bindings)},
    durableObjectNamespaces = ${list(classes)},
    durableObjectStorage = (localDisk = "storage"),
);
`
  writeFileSync(path, text)
  const workerd: { default: string } = createRequire(import.meta.url)('workerd')
  return { path: workerd.default, args: ['serve', `--import-path=${bundle.folder}`, path, 'config'] }
}
