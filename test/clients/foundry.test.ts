import { execFile } from 'node:child_process'
import { cpSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { foundryBinary } from '../../examples/demo/foundry-binary.ts'
import { call } from '../../examples/demo/rpc.ts'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { token, transfer } from '../e2e/history.ts'
import { clientOf, other, sender } from '../e2e/network.ts'
import { tempFolder } from '../support/folder.ts'
import type { Json } from '../support/proxy.ts'
import { KEY, startChain } from './chain.ts'
import { failureOf } from './waiting.ts'

const pathTo = (name: string) => fileURLToPath(new URL(`programs/${name}`, import.meta.url))

/** cast and forge, in a project and a home folder of their own. */
function toolsFor(url: string) {
  const cwd = tempFolder()
  cpSync(pathTo('forge'), cwd, { recursive: true })
  const options = { cwd, timeout: 60_000, env: { PATH: process.env.PATH, HOME: cwd, FOUNDRY_SOLC: pathTo('solc.mjs') } }
  const run = async (tool: 'cast' | 'forge', ...args: string[]) =>
    (await promisify(execFile)(foundryBinary(tool, import.meta.url), [...args, '--rpc-url', url], options)).stdout
  const script = ['Double.s.sol', token, other.address, '--sig', 'run(address,address)', '--tc', 'Double']
  return {
    cast: (...args: string[]) => run('cast', ...args),
    tokens: async () => Number(await run('cast', 'call', token, 'balanceOf(address)(uint256)', other.address)),
    double: () => run('forge', 'script', ...script, '--broadcast', '--private-key', KEY),
  }
}

async function startFork(url: string) {
  const fork = await startAnvil('--fork-url', url, '--no-storage-caching', '--accounts', '0', '--auto-impersonate')
  onTestFinished(fork.stop)
  const contract = { address: token, abi: TOKEN_ABI, functionName: 'balanceOf', args: [other.address] } as const
  return { url: fork.url, tokens: () => clientOf(fork.url, { timeout: 60_000 }).readContract(contract) }
}

test('cast sends, forge script broadcasts and anvil forks, past a liar', async () => {
  const chain = await startChain()
  const { cast, tokens, double } = toolsFor(chain.url)
  const sent = await cast('send', '--json', '--private-key', KEY, token, transfer(3n).data)
  expect(JSON.parse(sent)).toMatchObject({ status: '0x1' })
  await double()
  expect(await tokens()).toBe(6)

  const fork = await startFork(chain.url)
  await call(fork.url, 'eth_sendTransaction', { from: sender.address, ...transfer(5n) })
  await call(fork.url, 'evm_mine')
  expect(await fork.tokens()).toBe(11n)
  expect(await chain.suspects()).toEqual(['b'])
})

test('cast, forge script and a new fork see only the new branch after a reorg', async () => {
  const chain = await startChain()
  const { cast, tokens, double } = toolsFor(chain.url)
  const reorg = await chain.markFork()
  const orphan = await chain.mine(1n)
  expect([await tokens(), await (await startFork(chain.url)).tokens()]).toEqual([1, 1n])

  await reorg(7n)
  expect([await tokens(), await (await startFork(chain.url)).tokens()]).toEqual([7, 7n])
  expect((await failureOf(cast('tx', orphan.transactions[0]))).stderr).toMatch(/not found/)
  await double()
  const logs = JSON.parse(await cast('logs', '--json', '--from-block', '3', '--address', token))
  expect(logs.map(({ data }: Json) => Number(data))).toEqual([7, 7])
})

test('cast, forge script and a fork fail with the refusal without a quorum, and work when it is back', async () => {
  const chain = await startChain()
  await chain.mine(1n)
  const { tokens, double } = toolsFor(chain.url)
  const fork = await startFork(chain.url)
  await chain.loseQuorum()
  const [cast, forge, anvil] = await Promise.all([tokens(), double(), fork.tokens()].map(failureOf))
  for (const message of [cast.stderr, forge.stderr, anvil.details]) {
    expect(message).toContain('no verified answer')
    expect(message).not.toContain('revert')
  }

  await chain.regainQuorum()
  expect(await fork.tokens()).toBe(1n)
  await double()
  expect(await tokens()).toBe(2)
})
