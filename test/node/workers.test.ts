// The proxy runs in this process, and its jobs on the built worker.
import { once } from 'node:events'
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import type { AddressInfo } from 'node:net'
import { availableParallelism } from 'node:os'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, onTestFinished, test } from 'vitest'
import { WebSocketServer } from 'ws'
import { busyTransactions } from '../../bench/busy-block.ts'
import { useJobRunner } from '../../src/node/job-queue.ts'
import { createLogger } from '../../src/node/logger.ts'
import { WorkerPool } from '../../src/node/workers/pool.ts'
import { usableCpus, workersFor } from '../../src/node/workers/worker-count.ts'
import { blamed, startScene } from '../evidence/scene.ts'
import { addressOf, extend, type MadeBlock, makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { chainOver, type Json, startProxy, type TestProxy } from '../support/proxy.ts'
import { logsIn, startWorld } from '../support/world.ts'

const WORKER = new URL('../../dist/commands/worker.js', import.meta.url)
const chain = await extend(await makeChain({ length: 2, transactions: busyTransactions().slice(0, 60) }), 20)
const { block, receipts } = chain[1] as MadeBlock
const settings = { timeout: '30s' }

/** Returns the names of the jobs that ran on it. */
function usePool(entry = WORKER): Set<string> {
  const pool = new WorkerPool(entry, 1, createLogger('silent'))
  const names = new Set<string>()
  useJobRunner({
    ...pool,
    run: (job, input, options) => {
      names.add(job.name)
      return pool.run(job, input, options)
    },
  })
  return names
}

async function expectTheTruth(proxy: TestProxy): Promise<void> {
  const logs = logsIn([chain[1] as MadeBlock])
  const address = logs[0]?.address
  const reads: [Json, string, ...unknown[]][] = [
    [logs.filter((log) => log.address === address), 'eth_getLogs', { blockHash: block.hash, address }],
    [block, 'eth_getBlockByNumber', '0x1', true],
    [receipts, 'eth_getBlockReceipts', '0x1'],
    [logsIn(chain), 'eth_getLogs', { fromBlock: '0x0' }],
  ]
  for (const [truth, method, ...params] of reads)
    expect(await proxy.call(method, ...params)).toMatchObject({ assurance: 'proven', result: truth })
}

test('large blocks are parsed, verified and written on a worker', async () => {
  const names = usePool()
  const { proxy } = await startWorld(chain, { settings })
  await expectTheTruth(proxy)
  expect([...names].sort()).toEqual([
    'body',
    'hasLogs',
    'logs',
    'receipts',
    'receiptsJson',
    'senders',
    'transactionsJson',
  ])
})

test.each([
  ['first', (id: number, result: unknown) => ({ jsonrpc: '2.0', id, result }), true],
  ['last', (id: number, result: unknown) => ({ jsonrpc: '2.0', result, id }), true],
  ['elsewhere', (id: number, result: unknown) => ({ result, id, jsonrpc: '2.0' }), false],
])("a WebSocket's large replies are served when their id comes %s", async (_, wrap, isOnWorker) => {
  const names = usePool()
  const { providers } = await startWorld(chain, { waits: false })
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  onTestFinished(() => void server.close())
  server.on('connection', (socket) =>
    socket.on('message', async (text) => {
      const { id, method, params } = JSON.parse(String(text))
      socket.send(JSON.stringify(wrap(id, await providers[0].node.request(method, params).catch(() => null))))
    }),
  )
  await once(server, 'listening')
  const url = `ws://127.0.0.1:${(server.address() as AddressInfo).port}`
  await expectTheTruth(await startProxy({ chains: [chainOver([{ url }], { ...settings, quorum: 1 })] }))
  expect(names.has('receipts')).toBe(isOnWorker)
})

test.each<[string, (receipts: Json) => unknown]>([
  ['receiptsRoot', (all) => Object.assign(all[3], { status: '0x0' })],
  ['sender', (all) => Object.assign(all[3], { from: addressOf('another') })],
])('a lie about the %s is caught there, and leaves evidence', async (check, lie) => {
  usePool()
  const { proxy, providers, files } = await startScene(chain, { settings })
  providers[0].node.alter('eth_getBlockReceipts', (all) => void lie(all))
  expect(await proxy.result('eth_getBlockReceipts', '0x1')).toEqual(receipts)
  expect(blamed(await files(1))).toEqual([`a contradiction ${check}`])
})

test('a worker that dies in any kind of job costs no answer, and nobody is blamed', async () => {
  const [marks, entry] = [tempFolder(), join(tempFolder(), 'dying.mjs')]
  writeFileSync(
    entry,
    `import { existsSync, writeFileSync } from 'node:fs'
    import answerJob from '${WORKER}'
    export default (message) => {
      const mark = ${JSON.stringify(marks)} + '/' + message.name
      if (existsSync(mark)) return answerJob(message)
      writeFileSync(mark, '')
      process.exit(1)
    }`,
  )
  const names = usePool(pathToFileURL(entry))
  const { proxy } = await startWorld(chain, { settings })
  await expectTheTruth(proxy)
  expect(readdirSync(marks).sort()).toEqual([...names].sort())
  expect(proxy.lies()).toEqual([])
})

test('where no worker can start, the main thread does the work', async () => {
  const entry = join(tempFolder(), 'broken.mjs')
  writeFileSync(entry, 'throw new Error("broken")')
  usePool(pathToFileURL(entry))
  await expectTheTruth((await startWorld(chain, { settings })).proxy)
})

test('where a worker dies and the next cannot start, the main thread does the work', async () => {
  const entry = join(tempFolder(), 'once.mjs')
  writeFileSync(
    entry,
    `import { writeFileSync } from 'node:fs'
    export default () => {
      writeFileSync(new URL(import.meta.url), 'throw new Error("broken")')
      process.exit(1)
    }`,
  )
  usePool(pathToFileURL(entry))
  await expectTheTruth((await startWorld(chain, { settings })).proxy)
})

describe('the number of workers', () => {
  const GIB = 1024 ** 3

  test.each([
    [0.25, 0, 0],
    [1, 0, 0],
    [2, 0, 2],
    [64, 0, 4],
    [64, GIB, 4],
    [64, GIB / 2, 1],
    [64, GIB / 4, 0],
  ])('on %d CPUs and a memory limit of %d is %d', (cpus, memory, workers) => {
    expect(workersFor(cpus, memory)).toBe(workers)
  })

  test.each<[Record<string, string>, number]>([
    [{ 'cpu.max': '25000 100000\n' }, 0.25],
    [{ 'cpu.max': 'max 100000\n' }, availableParallelism()],
    [{ 'cpu/cpu.cfs_quota_us': '50000\n', 'cpu/cpu.cfs_period_us': '100000\n' }, 0.5],
    [{ 'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n' }, availableParallelism()],
    [{}, availableParallelism()],
  ])("follows the container's limit %j", (files, cpus) => {
    const cgroup = tempFolder()
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cgroup, name)), { recursive: true })
      writeFileSync(join(cgroup, name), text)
    }
    expect(usableCpus(cgroup)).toBe(cpus)
  })
})
