// `npm start`: one indexer, run against the demo's liar and against verirpc, beside the token's own balances.
import { type Address, createPublicClient, erc20Abi, http } from 'viem'
import { call } from '../demo/rpc.ts'
import { setStage } from '../demo/stage.ts'
import { paint, print } from '../demo/terminal.ts'
import { indexBalances } from './run-ponder.ts'

/** Ponder's backfill covers what is 30 blocks deep, and it says when that is done. */
const DEPTH = 32

const { anvil, ledger, honest, liar, validators, verirpc } = await setStage(0)
try {
  await call(anvil.url, 'anvil_mine', DEPTH)
  await verirpc.becomes('ready', ({ ready, head }) => ready && (head?.number ?? 0) > DEPTH)
  print('Indexing from the liar...')
  const claimed = await indexBalances(liar.url, ledger.token)
  print('Indexing from verirpc, which has the liar among its three providers...')
  const verified = await indexBalances(verirpc.url, ledger.token)

  const node = createPublicClient({ transport: http(anvil.url) })
  const balanceOf = (holder: Address): Promise<bigint> =>
    node.readContract({ address: ledger.token, abi: erc20Abi, functionName: 'balanceOf', args: [holder] })
  const rows = await Promise.all(
    ledger.holders.map(async ({ name, address }) => ({
      name,
      truth: await balanceOf(address),
      fromLiar: BigInt(claimed[address] ?? 0),
      fromVerirpc: BigInt(verified[address] ?? 0),
    })),
  )

  print()
  print(paint('dim', `holder  ${['on chain', 'from the liar', 'from verirpc'].map(column).join('')}`))
  for (const { name, truth, fromLiar, fromVerirpc } of rows) {
    const cell = (value: bigint): string =>
      paint(value === truth ? undefined : 'red', column(value.toLocaleString('en-US')))
    print(name.padEnd(8) + [truth, fromLiar, fromVerirpc].map(cell).join(''))
  }
  const wrongFromLiar = rows.filter(({ truth, fromLiar }) => fromLiar !== truth).length
  const wrongFromVerirpc = rows.filter(({ truth, fromVerirpc }) => fromVerirpc !== truth).length
  print()
  print(`Wrong balances: ${wrongFromLiar} from the liar, ${wrongFromVerirpc} from verirpc.`)
  const caught = new Set(verirpc.caught.map(({ upstream, check, block }) => `${upstream}: ${check} in block ${block}`))
  for (const lie of caught) print(`verirpc caught ${lie}`)
  process.exitCode = wrongFromLiar > 0 && wrongFromVerirpc === 0 ? 0 : 1
} finally {
  await Promise.all([verirpc, liar, ...honest, validators, anvil].map((part) => part.stop()))
}

function column(text: string): string {
  return text.padStart(16)
}
