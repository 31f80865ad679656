import { expect, test } from 'vitest'
import { call } from '../../examples/demo/rpc.ts'
import { token } from '../e2e/history.ts'
import { runNode } from '../e2e/run-node.ts'
import type { Json } from '../support/proxy.ts'
import { startChain } from './chain.ts'
import { startTap } from './tap.ts'
import { eventually } from './waiting.ts'

const isTrace = ({ method }: Json) => method === 'debug_traceBlockByHash'

/** Blocks deeper than `confirmations` are backfilled, and the rest can be rolled back. */
function startSquid(url: string, confirmations: number) {
  const { output, closed } = runNode(['test/clients/programs/squid.mjs', url, token, `${confirmations}`])
  const exited = closed.then(({ stderr }) => expect.unreachable(`the processor exited:\n${stderr}`))
  exited.catch(() => {})
  /** Waits for a check, and fails at once if the processor exits. */
  const until = (check: () => void) => Promise.race([exited, eventually(check)])
  const indexes = (...amounts: number[]) =>
    until(() => {
      const rows = JSON.parse(output.stdout.split('\n').at(-2) ?? '[]')
      const all = (key: string) => rows.flatMap((row: Json) => row[key])
      expect({ logged: all('logged'), called: all('called') }).toEqual({ logged: amounts, called: amounts })
    })
  return { until, indexes }
}

test('Squid backfills and follows the true logs and traces past a liar', async () => {
  const chain = await startChain()
  await chain.mine(1n, 2n, 3n, 4n)
  const squid = startSquid(chain.url, 2)
  await squid.indexes(1, 2, 3, 4)
  await chain.mine(5n)
  await squid.indexes(1, 2, 3, 4, 5)
  expect(await chain.suspects()).toEqual(['b'])
})

test('Squid rolls back and moves on when a block is orphaned just before it asks for its traces', async () => {
  const chain = await startChain()
  await chain.mine(1n)
  const reorg = await chain.markFork()
  await chain.mine(2n)
  let orphan: string | undefined
  let orphanMined: Promise<unknown> | undefined
  const tap = await startTap(chain.url, async (calls) => {
    if (!orphanMined || orphan || !calls.some(isTrace)) return
    orphan = calls.find(isTrace).params[0]
    await orphanMined
    await reorg(7n, 8n, 9n)
  })
  const squid = startSquid(tap.url, 10)
  await squid.indexes(1, 2)

  orphanMined = chain.mine(3n)
  await squid.indexes(1, 7, 8, 9)
  const asked = tap.exchanges.filter(({ calls }) => calls.some((each) => isTrace(each) && each.params[0] === orphan))
  expect(asked).toMatchObject([{ status: 200, replies: [{ error: { message: expect.stringMatching(/not found/) } }] }])
})

test('Squid resumes a backfill of traces after a lost quorum has refused part of a batch', async () => {
  // With epochs of one slot, all but the last two blocks are final, and their cached traces need no quorum.
  const chain = await startChain('--slots-in-an-epoch', '1')
  await chain.mine(1n, 2n, 3n, 4n, 5n, 6n)
  await call(chain.url, 'eth_getBlockByNumber', 'finalized', false)
  let outage: Promise<void> | undefined
  const tap = await startTap(chain.url, async (calls) => {
    if (!calls.some(isTrace)) return
    outage ??= call(chain.url, calls[0].method, ...calls[0].params).then(chain.loseQuorum)
    await outage
  })
  const squid = startSquid(tap.url, 2)

  const isPartlyRefused = ({ status, replies }: Json) =>
    status === 200 && replies[0].result && replies.some(({ error }: Json) => error?.code === -32002)
  await squid.until(() => {
    const batches = tap.exchanges.filter(({ calls }) => calls.some(isTrace))
    // Another batch has followed it, so Squid has not given up.
    expect(batches.slice(0, -1).some(isPartlyRefused)).toBe(true)
  })
  await chain.regainQuorum()
  await squid.indexes(1, 2, 3, 4, 5, 6)
})
