// Calls on a real node behind three relays, run here against voted on.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Address, encodeFunctionData, getContractAddress, type Hex, multicall3Abi } from 'viem'
import { startAnvil } from '../examples/demo/anvil.ts'
import { type Call, Relay } from '../examples/demo/relay.ts'
import { call } from '../examples/demo/rpc.ts'
import { balanceData, compile, deployData, transferData } from '../examples/demo/token.ts'
import { addressOf } from '../test/support/chain.ts'
import { bodyOf, Client, hex } from './rig/client.ts'
import { median, report, timed } from './rig/figures.ts'
import { configFile, startProxy } from './rig/rig.ts'

const MULTICALL: Address = addressOf('multicall')
/** The one function of Multicall3 that viem calls. */
const MULTICALL_SOURCE = `contract Multicall {
  struct Call { address target; bool allowFailure; bytes callData; }
  struct Result { bool success; bytes returnData; }
  function aggregate3(Call[] calldata calls) external returns (Result[] memory results) {
    results = new Result[](calls.length);
    for (uint i; i < calls.length; i++) {
      (results[i].success, results[i].returnData) = calls[i].target.call(calls[i].callData);
      require(results[i].success || calls[i].allowFailure);
    }
  }
}`
const DELAY_MS = 50
const CALLS_IN_ONE = 100
const WARM_UP = 8
const ROUNDS = 12
/** Just after its start a process holds more memory for a moment, which would hide the EVM's. */
const SETTLE_MS = 3000

interface Request {
  readonly to?: Address
  readonly data: Hex
}

interface Sample {
  readonly ms: number
  readonly calls: number
}

export async function benchCalls(): Promise<void> {
  const anvil = await startAnvil('--hardfork', 'osaka', '--gas-limit', '1000000000')
  const [owner] = await call<[Address]>(anvil.url, 'eth_accounts')
  const send = (request: Request): Promise<Hex> =>
    call(anvil.url, 'eth_sendTransaction', { ...request, from: owner, gas: hex(4e6) })
  const holders = Array.from({ length: CALLS_IN_ONE }, (_, index) => addressOf(index))
  const tokens = holders.map((_, nonce) => getContractAddress({ from: owner, nonce: BigInt(nonce) }))
  for (const [index] of tokens.entries())
    await send({ data: deployData(index ? [owner] : [owner, ...holders], BigInt(1000 + index)) })
  await call(
    anvil.url,
    'anvil_setCode',
    MULTICALL,
    await call(anvil.url, 'eth_call', { data: compile('Multicall', MULTICALL_SOURCE) }),
  )
  await call(anvil.url, 'evm_mine')

  let calls = 0
  const count = (result: unknown, { method }: Call): unknown => {
    if (!method.startsWith('eth_getBlockBy')) calls++
    return result
  }
  const relays = await Promise.all([0, 1, 2].map(() => Relay.start(anvil.url, { delayMs: DELAY_MS, lie: count })))
  const sides = await Promise.all(
    ['local', 'vote'].map(async (mode) => {
      const settings = { hardfork: 'osaka', calls: mode, pollInterval: '500ms' }
      const proxy = await startProxy(configFile({ urls: relays.map(({ url }) => url) }, settings))
      return { proxy, client: new Client(proxy.url), label: mode === 'local' ? 'proven' : 'agreed' }
    }),
  )
  /** A block in which the first token's storage has changed, once both proxies have it. */
  const mine = async (): Promise<string> => {
    await send({ to: tokens[0] as Address, data: transferData(holders[0] as Address, 1n) })
    await call(anvil.url, 'evm_mine')
    const number = await call<string>(anvil.url, 'eth_blockNumber')
    for (const { client } of sides) await client.call('debug_getRawHeader', number)
    return number
  }
  const sample = async (request: Request, block: string): Promise<Sample[]> => {
    const samples: Sample[] = []
    for (const { client, label } of sides) {
      calls = 0
      const ms = await timed(async () =>
        assert.equal((await client.post(bodyOf(['eth_call', request, block]))).assurance, label),
      )
      // For calls that nothing waited for.
      await sleep(2 * DELAY_MS)
      samples.push({ ms, calls })
    }
    return samples
  }
  const compare = async (name: string, requestOf: (round: number) => Request, limits: number[] = []): Promise<void> => {
    const rounds: Sample[][][] = []
    for (let round = 0; round < WARM_UP + ROUNDS; round++) {
      const first = await sample(requestOf(round), await mine())
      const block = await mine()
      rounds.push([first, await sample(requestOf(round), block), await sample(requestOf(round), block)])
    }
    for (const [index, kind] of ['new', 'at a new block', 'repeated'].entries()) {
      const of = (side: number, key: keyof Sample): number =>
        median(rounds.slice(WARM_UP).map((each) => each[index]?.[side]?.[key] as number))
      const atMost = limits[index]
      report({
        name: `${name}, ${kind}`,
        unit: 'ms',
        ours: of(0, 'ms'),
        baseline: of(1, 'ms'),
        by: 'ratio',
        ...(atMost && { atMost }),
      })
      console.log(`  calls to providers: ${of(0, 'calls')}; baseline ${of(1, 'calls')}`)
    }
  }

  await sleep(SETTLE_MS)
  const before = await sides[0]?.proxy.usage()
  const cold = await sample({ to: tokens[0] as Address, data: balanceData(owner) }, await mine())
  report({
    name: 'The first call of a process',
    unit: 'ms',
    ours: cold[0]?.ms as number,
    baseline: cold[1]?.ms as number,
    by: 'difference',
  })
  const after = await sides[0]?.proxy.usage()
  report({
    name: 'Resident memory after it',
    unit: 'MiB',
    ours: after?.residentMiB as number,
    baseline: before?.residentMiB as number,
    by: 'difference',
  })
  await compare('ERC-20 read', (round) => ({ to: tokens[round + 1] as Address, data: balanceData(owner) }), [2.5, 1.3])
  await compare('Multicall, 100 holders of a token', (round) =>
    multicall(holders.map((holder, index) => [tokens[0] as Address, index === 1 ? addressOf(`new ${round}`) : holder])),
  )
  await compare('Multicall, 100 tokens of a holder', (round) =>
    multicall(tokens.map((token) => [token, addressOf(`new ${round}`)])),
  )
  await Promise.all([
    ...sides.flatMap(({ client, proxy }) => [client.close(), proxy.stop()]),
    ...relays.map((relay) => relay.stop()),
  ])
  await anvil.stop()
}

function multicall(reads: readonly (readonly [token: Address, holder: Address])[]): Request {
  const calls = reads.map(([target, holder]) => ({ target, allowFailure: false, callData: balanceData(holder) }))
  return { to: MULTICALL, data: encodeFunctionData({ abi: multicall3Abi, functionName: 'aggregate3', args: [calls] }) }
}
