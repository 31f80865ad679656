import { spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { serve } from '../../src/commands/serve.ts'
import { workerCountOf } from '../../src/commands/start-workers.ts'
import type { Config } from '../../src/config/config.ts'
import { loadConfig } from '../../src/node/config/load.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import { VERSION } from '../../src/runtime/version.ts'
import { runNode } from '../e2e/run-node.ts'
import type { Json } from '../support/proxy.ts'
import { startNodes, untilOk } from './package-nodes.ts'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const CHART = join(ROOT, 'helm/verirpc')
const SECRET = { UPSTREAM_A: 'http://127.0.0.1:1', UPSTREAM_B: 'http://127.0.0.1:2', UPSTREAM_C: 'http://127.0.0.1:3' }
const on = { enabled: true }
const ingress = { ...on, host: 'rpc.example.com' }

let folder: string
beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'verirpc-helm-'))
  helm(['version'])
})
afterAll(() => rmSync(folder, { recursive: true }))

function helm(args: string[], input = ''): string {
  const { error, status, stdout, stderr } = spawnSync('helm', args, { input, encoding: 'utf8' })
  if (status === null) throw new Error('these tests need helm on PATH; see docs/deployment.md', { cause: error })
  if (status !== 0) throw new Error(stderr + stdout)
  return stdout
}

/** The objects by `Kind/name`. */
function render(values: object = {}, chart = CHART, release = 'verirpc'): Record<string, Json> {
  const text = helm(['template', release, chart, '--values', '-'], JSON.stringify(values))
  const objects = parseAllDocuments(text).map((document) => {
    expect(document.errors).toEqual([])
    return document.toJS()
  })
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]))
}

function load(configMap: Json, environment: Record<string, string> = SECRET): Config {
  const config = join(folder, 'config.yaml')
  writeFileSync(config, configMap.data['config.yaml'])
  return loadConfig({ config }, environment)
}

function podOf(objects: Record<string, Json>, name = 'verirpc'): Json {
  return objects[`Deployment/${name}`].spec.template
}

/** `helm template` leaves the notes out, so a copy of the chart puts them in an object. */
function notes(values: object): string {
  const chart = join(folder, 'with-notes')
  cpSync(CHART, chart, { recursive: true })
  const text = '{{ include "verirpc/templates/NOTES.txt" . | quote }}'
  writeFileSync(join(chart, 'templates/notes.yaml'), `kind: Notes\nmetadata: { name: all }\ntext: ${text}\n`)
  return render(values, chart)['Notes/all'].text
}

/** The `config` of values.yaml with its commented examples in force, except the keys that match `without`. */
function exampleConfig(without: RegExp): object {
  const [section = ''] = /^config:\n( .*\n)+/m.exec(readFileSync(join(CHART, 'values.yaml'), 'utf8')) ?? []
  const lines = section.replace(/^( +)# (?= *(- |\w+:))/gm, '$1').split('\n')
  return parse(lines.filter((line) => !without.test(line)).join('\n')).config
}

const EXAMPLE_SECRET = {
  ...SECRET,
  ...Object.fromEntries(
    ['BEACON_A', 'BEACON_B', 'BASE_A', 'BASE_B', 'BASE_C', 'ALCHEMY_URL', 'NEW_URL'].map((name, index) => [
      name,
      `http://127.0.0.1:${index + 4}/key`,
    ]),
  ),
  CHECKPOINT: `0x${'ab'.repeat(32)}`,
  INDEXER_KEY: 'a-key-of-enough-characters',
} as Record<string, string>

describe('the Deployment', () => {
  test('passes helm lint on the default values', () => {
    expect(helm(['lint', '--strict', CHART])).toContain('0 chart(s) failed')
  })

  test('listens where its probes and Services look', () => {
    const objects = render()
    const { metadata, spec } = podOf(objects)
    const [container] = spec.containers
    const { server } = load(objects['ConfigMap/verirpc'])
    expect(server).toMatchObject({ host: '0.0.0.0', opsHost: '0.0.0.0' })
    expect(container).toMatchObject({
      image: `verirpc:${VERSION}`,
      args: ['--config', `${container.volumeMounts[0].mountPath}/config.yaml`],
      envFrom: [{ secretRef: { name: 'verirpc' } }],
      livenessProbe: { httpGet: { path: '/healthz', port: server.opsPort } },
      readinessProbe: { httpGet: { path: '/readyz', port: server.opsPort } },
    })
    expect(spec.volumes[0]).toEqual({ name: container.volumeMounts[0].name, configMap: { name: 'verirpc' } })
    for (const [name, containerPort] of Object.entries({ verirpc: server.port, 'verirpc-ops': server.opsPort })) {
      const { selector, ports } = objects[`Service/${name}`].spec
      expect(metadata.labels).toMatchObject(selector)
      expect(ports).toHaveLength(1)
      expect(container.ports).toContainEqual({ name: ports[0].targetPort, containerPort })
    }
  })

  test.each([
    ['a folder that outlives the container', {}, { emptyDir: {} }, 1],
    [
      'a claim that no two pods hold at once',
      { replicas: 1, state: { existingClaim: 'kept' } },
      { persistentVolumeClaim: { claimName: 'kept' } },
      0,
    ],
  ])('keeps the state in %s', (_, values, source, maxSurge) => {
    const objects = render(values)
    const { volumes, containers } = podOf(objects).spec
    const { dir } = load(objects['ConfigMap/verirpc']).state
    expect(containers[0].volumeMounts).toContainEqual({ name: 'verirpc-state', mountPath: dir })
    expect(volumes).toContainEqual({ name: 'verirpc-state', ...source })
    expect(objects['Deployment/verirpc'].spec.strategy.rollingUpdate.maxSurge).toBe(maxSurge)
  })

  test('carries large numbers, hashes and references to Secrets through to the loader', () => {
    const checkpoint = { number: 18_500_000, hash: `0x${'0'.repeat(63)}1` }
    const upstreams = [{ url: `http://127.0.0.1:1/\${KEY}`, sendTransactions: false }, 'http://127.0.0.1:2']
    const config = { server: { apiKeys: [`\${KEY}`] }, chains: [{ chainId: 11_155_111, checkpoint, upstreams }] }
    const KEY = 'a-key-of-enough-characters'
    const { server, chains } = load(render({ config })['ConfigMap/verirpc'], { KEY })
    expect(server.apiKeys).toEqual([{ key: KEY }])
    expect(chains[0]).toMatchObject({
      chainId: 11_155_111,
      checkpoint,
      upstreams: [{ url: `http://127.0.0.1:1/${KEY}`, sendTransactions: false }, { sendTransactions: true }],
    })
  })

  test('rolls its pods when the configuration changes, and not when the replicas do', () => {
    const before = podOf(render())
    expect(podOf(render({ config: { log: { level: 'debug' } } }))).not.toEqual(before)
    expect(podOf(render({ replicas: 5 }))).toEqual(before)
  })

  test('leaves the number of replicas to the autoscaler', () => {
    const objects = render({ autoscaling: on })
    expect(objects['Deployment/verirpc'].spec).not.toHaveProperty('replicas')
    expect(objects['HorizontalPodAutoscaler/verirpc'].spec.scaleTargetRef.name).toBe('verirpc')
  })

  test('admits nobody to a port whose list of peers is empty', () => {
    const { spec } = render({ networkPolicy: { ...on, rpcFrom: [] } })['NetworkPolicy/verirpc']
    expect(spec.policyTypes).toEqual(['Ingress'])
    expect(spec.ingress.map(({ ports }: Json) => ports)).toEqual([[{ port: 'verirpc-ops' }]])
  })

  test('ships the rules and the dashboard unchanged, and a monitor that finds the ops Service', () => {
    const labels = { release: 'prometheus' }
    const objects = render({ serviceMonitor: { ...on, labels }, prometheusRule: { ...on, labels }, dashboard: on })
    const file = (name: string) => readFileSync(join(CHART, 'files', name), 'utf8')
    expect(objects['PrometheusRule/verirpc'].spec).toEqual(parse(file('alerts.yaml')))
    expect(objects['ConfigMap/verirpc-dashboard'].data['verirpc.json'].trim()).toBe(file('dashboard.json').trim())
    const monitor = objects['ServiceMonitor/verirpc']
    const service = objects['Service/verirpc-ops']
    expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels)
    expect(objects['Service/verirpc'].metadata.labels).not.toMatchObject(monitor.spec.selector.matchLabels)
    expect(monitor.spec.endpoints[0].port).toBe(service.spec.ports[0].name)
    for (const { metadata } of [monitor, objects['PrometheusRule/verirpc']])
      expect(metadata.labels).toMatchObject(labels)
  })

  test.for<[object, RegExp]>([
    [{ replicaCount: 3 }, /replicaCount/],
    [{ state: { existingClaim: 'kept' } }, /set replicas to 1/],
    [{ mode: 'daemon' }, /mode/],
    [{ config: { chains: [] } }, /chains/],
    [{ config: { server: { Host: '0.0.0.0' } } }, /config.server.Host is set by the chart/],
    [{ listen: { opsPort: 8545 } }, /must differ/],
    [{ serviceMonitor: on, podMonitor: on }, /enable one/],
    [{ mode: 'sidecar', serviceMonitor: on }, /enable podMonitor/],
    [{ mode: 'sidecar', networkPolicy: on }, /would cut off the app/],
    [{ mode: 'sidecar', ingress }, /can have no ingress/],
    [{ ingress: on }, /needs ingress.host/],
    [{ ingress: { ...on, host: 'https://rpc.example.com' } }, /host/],
    [{ ingress, config: { server: { rate_limit: 10 } } }, /all clients would share one.*set trustedProxies/],
    [{ tls: { existingSecret: 'pair' }, config: { server: { tls: { cert: 'a', key: 'b' } } } }, /only one of them/],
    [{ valkey: { url: ['redis://a', 'redis://b'] } }, /set valkey.mode/],
    [{ valkey: { mode: 'cluster' } }, /needs valkey.url/],
    [{ tracing: { sampleRatio: 10 } }, /sampleRatio/],
  ])('refuses the values %j', ([values, message]) => {
    expect(() => render(values)).toThrow(message)
  })
})

describe('an Ingress', () => {
  const serverOf = (values: object) => load(render(values)['ConfigMap/verirpc']).server
  const apiKeys = ['a-key-of-enough-characters']

  test('leads to the RPC port alone, and tells verirpc its URL and its proxies', () => {
    const annotations = { 'example.com/sticky': 'true' }
    const objects = render({
      ingress: { ...ingress, className: 'edge', annotations, tls: { secretName: 'public' } },
      trustedProxies: ['10.0.0.0/8'],
      config: { server: { rateLimit: 10 } },
    })
    const service = { name: 'verirpc', port: { name: objects['Service/verirpc'].spec.ports[0].name } }
    expect(objects['Ingress/verirpc'].metadata.annotations).toEqual(annotations)
    expect(objects['Ingress/verirpc'].spec).toEqual({
      ingressClassName: 'edge',
      tls: [{ hosts: [ingress.host], secretName: 'public' }],
      rules: [{ host: ingress.host, http: { paths: [{ path: '/', pathType: 'Prefix', backend: { service } }] } }],
    })
    expect(load(objects['ConfigMap/verirpc']).server).toMatchObject({
      publicUrl: expect.stringMatching(/^https:\/\/rpc.example.com\/?$/),
      trustedProxies: ['10.0.0.0/8'],
      allowedHosts: [],
    })
  })

  test("keeps the user's own settings in any spelling, and adds to their lists", () => {
    const server = { public_url: 'https://cdn.example.com/a', allowed_hosts: ['verirpc'], TrustedProxies: ['10.0.0.1'] }
    expect(serverOf({ ingress, trustedProxies: ['10.0.0.2'], config: { server } })).toMatchObject({
      publicUrl: server.public_url,
      allowedHosts: ['verirpc', ingress.host],
      trustedProxies: ['10.0.0.1', '10.0.0.2'],
    })
  })

  test.each([
    ['/rpc/', /^http:\/\/rpc.example.com\/rpc$/],
    ['/mainnet', /^http:\/\/rpc.example.com\/?$/],
  ])("puts the path %s in the public URL unless it is a chain's", (path, url) => {
    const config = { server: { apiKeys, rateLimit: 10 } }
    expect(serverOf({ ingress: { ...ingress, path }, config }).publicUrl).toMatch(url)
  })

  test('draws warnings without keys, and where the NetworkPolicy shuts the controller out', () => {
    expect(notes({ ingress, networkPolicy: on })).toMatch(/apiKeys is empty.*Add its namespace/s)
    const rpcFrom = [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'edge' } } }]
    expect(notes({ ingress, networkPolicy: { ...on, rpcFrom }, config: { server: { apiKeys } } })).not.toContain(
      'WARNING',
    )
  })
})

describe('optional parts', () => {
  const sync = { existingClaim: 'history', sync: { ...on, from: 0 } }
  const withBilling = (billing: object) => ({
    chains: [{ upstreams: [{ url: SECRET.UPSTREAM_A, billing }, SECRET.UPSTREAM_B] }],
  })

  test('a certificate is mounted whole for the proxy, and the archive writer runs without it', async () => {
    const values = { tls: { existingSecret: 'pair' }, archive: sync }
    const objects = render(values)
    const { urls } = await startNodes()
    const secret = Object.fromEntries(Object.keys(SECRET).map((name, index) => [name, urls[index] as string]))
    const { containers, volumes } = podOf(objects).spec
    const mount = { name: 'verirpc-tls', mountPath: '/etc/verirpc-tls', readOnly: true }
    expect(containers[0].volumeMounts).toContainEqual(mount)
    expect(volumes).toContainEqual({ name: mount.name, secret: { secretName: 'pair' } })
    expect(load(objects['ConfigMap/verirpc']).server.tls).toEqual({
      cert: `${mount.mountPath}/tls.crt`,
      key: `${mount.mountPath}/tls.key`,
    })
    expect(containers[0].readinessProbe.httpGet).toEqual({ path: '/readyz', port: 9545 })
    expect(notes(values)).toMatch(/^JSON-RPC is at https:\/\/verirpc\./)

    expect(JSON.stringify(podOf(objects, 'verirpc-sync'))).not.toContain(mount.name)
    const cli = ['--import', 'tsx', 'src/commands/cli.ts', '--config', join(folder, 'config.yaml'), '--workers', '0']
    const args = [...cli, '--archive-dir', join(folder, 'archive'), 'archive', 'sync', '--from', '0']
    const writer = spawnSync(process.execPath, args, { cwd: ROOT, env: secret, encoding: 'utf8', timeout: 30_000 })
    expect(writer.status, writer.stdout + writer.stderr).toBe(0)
  })

  test('Valkey takes a list of sentinels, and a mode in config stands', () => {
    const url = ['redis://a:26379', 'redis://b:26379']
    const valkey = { url, mode: 'sentinel', primary: 'main', sentinelPassword: `\${PASSWORD}` }
    expect(load(render({ valkey })['ConfigMap/verirpc'], { ...SECRET, PASSWORD: 'secret' }).cache).toMatchObject({
      valkey: url,
      valkeyMode: 'sentinel',
      valkeyPrimary: 'main',
      valkeySentinelPassword: 'secret',
    })
    const objects = render({ valkey: { url }, config: { cache: { valkeyMode: 'cluster' } } })
    expect(load(objects['ConfigMap/verirpc']).cache.valkeyMode).toBe('cluster')
  })

  test("tracing sets the proxy's variables, except those that env has", () => {
    const own = { name: 'OTEL_TRACES_SAMPLER', value: 'traceidratio' }
    const tracing = { endpoint: 'http://collector:4318', sampleRatio: 0 }
    const objects = render({ tracing, env: [own], archive: sync })
    expect(podOf(objects).spec.containers[0].env).toEqual([
      own,
      { name: 'OTEL_EXPORTER_OTLP_ENDPOINT', value: tracing.endpoint },
      { name: 'OTEL_TRACES_SAMPLER_ARG', value: '0' },
    ])
    expect(podOf(objects, 'verirpc-sync').spec.containers[0].env).toEqual([own])
    expect(podOf(render()).spec.containers[0]).not.toHaveProperty('env')
  })

  test('may be missing from the values, as after helm upgrade --reuse-values', () => {
    const valkey = { mode: null, primary: null, sentinelPassword: null }
    const values = { ingress: null, tls: null, tracing: null, trustedProxies: null, valkey }
    expect(render(values)).toEqual(render())
    expect(notes(values)).toBe(notes({}))
  })

  test('load as values.yaml shows them, and observing draws a warning', () => {
    const config = exampleConfig(/minBasis:|minAssurance:/)
    const { workers, server, chains } = load(render({ config })['ConfigMap/verirpc'], EXAMPLE_SECRET)
    expect([workers, server.apiKeys[0]?.name]).toEqual([2, 'indexer'])
    expect(chains[0]).toMatchObject({ observe: { upstream: 'alchemy', sample: 0.1 }, trials: [{ trial: 0.05 }] })
    expect(chains[0]?.upstreams[3]?.billing).toMatchObject({ price: 0.45, budget: { units: 300_000_000 } })
    expect(notes({ config }).match(/.*NOT VERIFIED/g)).toEqual(['WARNING: ANSWERS ON mainnet ARE NOT VERIFIED'])
  })

  test.each([
    [3e9, 0.45],
    [Number.MAX_SAFE_INTEGER, 0.000_000_45],
    [300_000_000, 0.000_01],
    [1e15, 1_234_567.5],
  ])('a budget of %d units and a price of %d reach verirpc unchanged', (units, price) => {
    const billing = { price, budget: { units, per: 'month', account: '1e-07' } }
    const { chains } = load(render({ config: withBilling(billing) })['ConfigMap/verirpc'])
    expect(chains[0]?.upstreams[0]?.billing).toMatchObject(billing)
  })

  test('a budget draws a warning where pods would not share or keep its count', () => {
    const config = withBilling({ budget: { units: 100, per: 'day' } })
    expect(notes({ config })).toContain('each pod counts a budget by itself')
    expect(notes({ config, replicas: 1 })).toContain('each new pod counts a budget from 0')
    expect(notes({ config, replicas: 1, state: { existingClaim: 'kept' } })).not.toContain('WARNING')
    expect(notes({ config, valkey: { url: 'redis://valkey' } })).not.toContain('WARNING')
  })
})

describe('an anchor', () => {
  const CHECKPOINT = `0x${'ab'.repeat(32)}`
  const anchor = { beacon: [`\${BEACON_A}`], checkpoint: CHECKPOINT }
  const valuesWith = (changes: object) => ({
    config: {
      chains: [{ name: 'mainnet', chainId: 1, upstreams: Object.values(SECRET), anchor: { ...anchor, ...changes } }],
    },
  })

  test("loads as values.yaml shows it, with the beacons' URLs from the Secret and a worker for signatures", () => {
    const config = exampleConfig(/observe:|workers:/)
    const loaded = load(render({ config })['ConfigMap/verirpc'], EXAMPLE_SECRET)
    expect(loaded.chains).toMatchObject([
      {
        minBasis: 'consensus',
        minAssurance: 'proven',
        anchor: {
          beacon: [{ url: EXAMPLE_SECRET.BEACON_A }, { url: EXAMPLE_SECRET.BEACON_B }],
          checkpoint: CHECKPOINT,
        },
      },
      { anchor: { parent: 'mainnet', stack: 'op-stack' } },
    ])
    expect(workerCountOf(loaded)).toBeGreaterThan(0)
  })

  test("carries a network's large numbers through, and refuses a fork version that Helm has read as a number", () => {
    const fork = { name: 'gloas', epoch: 12_000_000, version: '0x07000000' }
    const network = { genesisTime: 1_700_000_000, genesisValidatorsRoot: CHECKPOINT, forks: [fork] }
    const { chains } = load(render(valuesWith({ network }))['ConfigMap/verirpc'], { BEACON_A: 'http://127.0.0.1:4' })
    expect(chains[0]?.anchor).toMatchObject({ network })
    expect(() => render(valuesWith({ network: { forks: [{ ...fork, version: 0x07000000 }] } }))).toThrow(/version/)
  })

  test('draws a warning where a new pod would not have its progress', () => {
    expect(notes(valuesWith({}))).toContain('each new pod starts mainnet from anchor.checkpoint')
    expect(notes({ ...valuesWith({}), replicas: 1, state: { existingClaim: 'kept' } })).not.toContain('WARNING')
    expect(notes({})).not.toContain('WARNING')
  })
})

describe('the sidecar example', () => {
  let example: string
  beforeAll(() => {
    for (const path of ['helm', 'examples/sidecar']) cpSync(join(ROOT, path), join(folder, path), { recursive: true })
    example = join(folder, 'examples/sidecar')
    helm(['dependency', 'update', '--skip-refresh', example])
  })

  test('holds the app back until ready, and has RPC on loopback only', () => {
    const objects = render({ verirpc: { podMonitor: on } }, example, 'app')
    expect(Object.keys(objects).sort()).toEqual(['ConfigMap/app-verirpc', 'Deployment/app', 'PodMonitor/app-verirpc'])
    const { metadata, spec } = podOf(objects, 'app')
    const { server } = load(objects['ConfigMap/app-verirpc'])
    const monitor = objects['PodMonitor/app-verirpc'].spec
    expect(server).toMatchObject({ host: '127.0.0.1', opsHost: '0.0.0.0' })
    expect(spec.initContainers).toMatchObject([
      {
        restartPolicy: 'Always',
        startupProbe: { httpGet: { path: '/readyz', port: server.opsPort } },
        ports: [{ name: monitor.podMetricsEndpoints[0].port, containerPort: server.opsPort }],
      },
    ])
    expect(spec.containers[0].env).toEqual([{ name: 'RPC_URL', value: `http://${server.host}:${server.port}` }])
    expect(spec.volumes[0].configMap.name).toBe('app-verirpc')
    expect(spec.volumes).toContainEqual({ name: 'verirpc-state', emptyDir: {} })
    expect(metadata.labels).toMatchObject(monitor.selector.matchLabels)
  })

  test('is refused beside a configuration that would publish RPC', () => {
    expect(() => render({ verirpc: { mode: 'deployment' } }, example, 'app')).toThrow(/mode set to sidecar/)
  })

  test("prints a proven block when its containers' work is done in a kubelet's order", async () => {
    const objects = render({}, example, 'app')
    const { initContainers, containers } = podOf(objects, 'app').spec
    const { urls, hash } = await startNodes()
    const secret = Object.fromEntries(Object.keys(SECRET).map((name, index) => [name, urls[index] as string]))
    const config = load(objects['ConfigMap/app-verirpc'], secret)
    const server = { ...config.server, port: 0, opsPort: 0, opsHost: '127.0.0.1' }
    const proxy = await serve(
      { ...config, server, state: { dir: join(folder, 'state') } },
      { log: createLogger('silent'), metrics: new PrometheusMetrics() },
    )
    onTestFinished(() => proxy.close())
    await untilOk(proxy.opsUrl + initContainers[0].startupProbe.httpGet.path)
    const app = runNode(containers[0].command.slice(1), { RPC_URL: proxy.url })
    expect((await app.prints(/.*\n/))[0]).toBe(`block 0 ${hash} proven\n`)
  })
})

test('the stores are mounted where the configuration says, and only the sync may write the archive', () => {
  const objects = render({
    archive: { existingClaim: 'history', sync: { enabled: true, from: 19_000_000, chain: 'mainnet' } },
    valkey: { url: 'redis://valkey:6379' },
    evidence: on,
    networkPolicy: on,
    config: { cache: { maxSize: '32MiB' } },
  })
  const { archive, evidence, cache } = load(objects['ConfigMap/verirpc'])
  expect(cache).toMatchObject({ valkey: ['redis://valkey:6379'], maxSize: 32 * 1024 ** 2 })
  const [proxy, sync] = ['verirpc', 'verirpc-sync'].map((name) => objects[`Deployment/${name}`].spec.template)
  for (const [{ spec }, readOnly] of [
    [proxy, true],
    [sync, false],
  ]) {
    expect(spec.containers[0]).toMatchObject({ envFrom: [{ secretRef: { name: 'verirpc' } }] })
    expect(spec.containers[0].volumeMounts.slice(1, 3)).toEqual([
      { name: 'verirpc-archive', mountPath: archive.dir, readOnly },
      { name: 'verirpc-evidence', mountPath: evidence.dir },
    ])
    expect(spec.volumes[1].persistentVolumeClaim).toEqual({ claimName: 'history' })
  }
  expect(sync.spec.containers[0].args.slice(2).join(' ')).toBe('archive sync --follow --from 19000000 --chain mainnet')
  expect(JSON.stringify(sync)).not.toContain('verirpc-state')
  expect(sync.metadata.labels).not.toMatchObject(objects['Service/verirpc'].spec.selector)
  expect(objects['NetworkPolicy/verirpc'].spec.podSelector.matchExpressions[0].values).toEqual(
    [proxy, sync].map(({ metadata }) => metadata.labels['verirpc/instance']),
  )
  expect(() => render({ archive: { sync: on } })).toThrow(/needs archive.existingClaim/)
  expect(() => render({ archive: { existingClaim: 'history', sync: on } })).toThrow(/needs archive.sync.from/)
})

test('with a bucket, only the sync gets the credentials that may write, and a place for its drafts', () => {
  const config = { archive: { url: 's3://history/a', endpoint: 'https://s3.test/', mirrors: ['https://mirror.test/'] } }
  const sync = { ...on, from: 0, secrets: ['bucket-writer'], serviceAccountName: 'writer' }
  const objects = render({ config, archive: { sync }, serviceAccountName: 'reader' })
  expect(load(objects['ConfigMap/verirpc']).archive).toMatchObject(config.archive)
  const [proxy, writer] = ['verirpc', 'verirpc-sync'].map((name) => podOf(objects, name).spec)
  expect([proxy.serviceAccountName, writer.serviceAccountName]).toEqual(['reader', 'writer'])
  expect(JSON.stringify(proxy)).not.toMatch(/bucket-writer|drafts|persistentVolumeClaim/)
  const [{ envFrom, env, volumeMounts }] = writer.containers
  expect(envFrom.map(({ secretRef }) => secretRef.name)).toEqual(['verirpc', 'bucket-writer'])
  expect(env).toEqual([{ name: 'TMPDIR', value: volumeMounts[1].mountPath }])
  expect(writer.volumes).toContainEqual({ name: volumeMounts[1].name, emptyDir: {} })
  expect(() => render({ config: { archive: { url: 'https://a.test' } }, archive: { sync } })).toThrow(/give an s3 URL/)
  expect(() => render({ config, archive: { existingClaim: 'history' } })).toThrow(/either it or config.archive.url/)
})
