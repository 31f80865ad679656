import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { S3 } from '@aws-sdk/client-s3'
import { freePort } from './valkey-server.ts'

export const BUCKET = 'history'
const ACTIONS = { admin: ['Admin'], writer: ['Read', 'List', 'Write'], reader: ['Read', 'List'] }
const secretOf = (name: string): string => `${name}-secret-5e1d`

/** With these, the S3 client looks nowhere else for credentials or a region. */
export function variablesOf(name: keyof typeof ACTIONS): Record<string, string> {
  return {
    AWS_ACCESS_KEY_ID: name,
    AWS_SECRET_ACCESS_KEY: secretOf(name),
    AWS_REGION: 'us-east-1',
    AWS_PROFILE: '',
    AWS_SESSION_TOKEN: '',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  }
}

/** A real SeaweedFS on loopback, with one bucket, whose objects anyone may read over plain HTTP. An early upload takes 12 s. */
export async function startS3() {
  const dir = mkdtempSync(join(tmpdir(), 'seaweedfs-'))
  const identities = Object.entries(ACTIONS).map(([name, actions]) => ({
    name,
    actions,
    credentials: [{ accessKey: name, secretKey: secretOf(name) }],
  }))
  writeFileSync(
    join(dir, 's3.json'),
    JSON.stringify({ identities: [...identities, { name: 'anonymous', actions: ['Read'] }] }),
  )
  const ports = new Set<number>()
  while (ports.size < 8) ports.add(await freePort())
  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`])
  const flags = [
    ...[...ports].map((port, index) => `-${names[index]}=${port}`),
    ...['-dir=.', '-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.telemetry=false', '-master.peers=none'],
    ...['-master.volumeSizeLimitMB=1024', '-s3', '-s3.port.iceberg=0', '-s3.config=s3.json'],
  ]
  // It would make an administrator of any AWS credentials among its variables.
  const child = spawn('weed', ['server', ...flags], { cwd: dir, env: { PATH: process.env.PATH }, stdio: 'ignore' })
  await once(child, 'spawn')
  const ended = once(child, 'exit')
  const [port] = [...ports] as [number]
  const endpoint = `http://127.0.0.1:${port}`
  const credentials = { accessKeyId: 'admin', secretAccessKey: secretOf('admin') }
  const client = new S3({
    endpoint,
    credentials,
    region: 'us-east-1',
    forcePathStyle: true,
    requestChecksumCalculation: 'WHEN_REQUIRED',
  })
  const stop = async (): Promise<void> => {
    client.destroy()
    child.kill('SIGKILL')
    await ended
    const isOwnSocket = (name: string): boolean => ports.has(Number(/^seaweedfs-.*-(\d+)\.sock$/.exec(name)?.[1]))
    const sockets = readdirSync('/tmp')
      .filter(isOwnSocket)
      .map((name) => `/tmp/${name}`)
    for (const path of [dir, ...sockets]) rmSync(path, { recursive: true, force: true })
  }
  for (let tries = 0; !(await client.createBucket({ Bucket: BUCKET }).catch(() => undefined)); tries++) {
    if (tries > 200 || child.exitCode !== null) throw await stop().then(() => new Error('SeaweedFS did not start'))
    await sleep(100)
  }
  const put = (Key: string, Body: Buffer | string): Promise<unknown> => client.putObject({ Bucket: BUCKET, Key, Body })
  return {
    port,
    endpoint,
    stop,
    put,
    remove: (Key: string): Promise<unknown> => client.deleteObject({ Bucket: BUCKET, Key }),
    get: async (Key: string): Promise<Buffer> =>
      Buffer.from((await (await client.getObject({ Bucket: BUCKET, Key })).Body?.transformToByteArray()) ?? []),
    keys: async (Prefix: string): Promise<string[]> =>
      ((await client.listObjectsV2({ Bucket: BUCKET, Prefix })).Contents ?? []).map(({ Key }) => Key as string).sort(),
    /** As `aws s3 sync` would. */
    async upload(folder: string, prefix: string): Promise<void> {
      for (const path of readdirSync(folder, { recursive: true, encoding: 'utf8' }))
        if (statSync(join(folder, path)).isFile()) await put(`${prefix}/${path}`, readFileSync(join(folder, path)))
    },
  }
}

/** Passes requests on to `port` unchanged and counts them. `before` may delay one, or answer in the server's place. */
export async function startRelay(
  port: number,
  before: (request: IncomingMessage, response: ServerResponse) => unknown,
) {
  const counts = { requests: 0, bytes: 0 }
  const server = createServer(async (request, response) => {
    counts.requests++
    await before(request, response)
    if (response.headersSent || response.destroyed) return
    const { method, url: path, headers } = request
    const onward = forward({ host: '127.0.0.1', port, method, path, headers }, (reply) => {
      reply.on('data', ({ length }: Buffer) => {
        counts.bytes += length
      })
      reply.pipe(response.writeHead(reply.statusCode as number, reply.headers))
    })
    request.pipe(onward).on('error', () => response.destroy())
    request.on('error', () => onward.destroy())
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const stop = (): void => {
    server.close()
    server.closeAllConnections()
  }
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, counts, stop }
}
