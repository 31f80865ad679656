// Starts a local chain with a token, three providers of which one lies, and the page. Ctrl-C ends it.
import { setInterval } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { context, stop } from 'esbuild'
import { toHex } from 'viem'
import { startAnvil } from '../demo/anvil.ts'
import { openLedger } from '../demo/ledger.ts'
import { onInterrupt } from '../demo/on-interrupt.ts'
import { preferPort } from '../demo/prefer-port.ts'
import { type Call, Relay } from '../demo/relay.ts'

const FALSE_BALANCE = 9_000_000
const BLOCK_MS = 4000
/** Alice has this many tokens to give, one a block. */
const BLOCKS = 10_000

/** The same false balance in calls and in proofs. */
function lie(result: unknown, { method }: Call): unknown {
  if (method === 'eth_call') return toHex(FALSE_BALANCE, { size: 32 })
  if (method !== 'eth_getProof') return result
  const { storageProof, ...account } = result as { storageProof: object[] }
  return { ...account, storageProof: storageProof.map((slot) => ({ ...slot, value: toHex(FALSE_BALANCE) })) }
}

// While it serves, esbuild's process does not always end with this one.
onInterrupt(() => stop().then(() => process.exit()))
const anvil = await startAnvil('--hardfork', 'osaka')
const ledger = await openLedger(anvil.url)
// The liar has the higher priority, so that it is asked first.
const upstreams = [
  { name: 'liar', url: (await Relay.start(anvil.url, { lie })).url, priority: 1 },
  { name: 'honest-1', url: (await Relay.start(anvil.url)).url },
  { name: 'honest-2', url: (await Relay.start(anvil.url)).url },
]
const holder = ledger.holders.find(({ name }) => name === 'mallory')?.address

const bundler = await context({
  absWorkingDir: fileURLToPath(new URL('.', import.meta.url)),
  entryPoints: ['page.ts', 'index.html'],
  loader: { '.html': 'copy' },
  define: { DEMO: JSON.stringify({ upstreams, token: ledger.token, holder }) },
  bundle: true,
  splitting: true,
  format: 'esm',
  outdir: '.',
  allowOverwrite: true,
  write: false,
})
const { port } = await bundler.serve({ host: '127.0.0.1', port: await preferPort(Number(process.env.PORT ?? 8000)) })
console.log(`Open http://127.0.0.1:${port}/ in a browser. Ctrl-C stops it.`)

let blocks = 0
for await (const _ of setInterval(BLOCK_MS)) {
  if (++blocks > BLOCKS) break
  await ledger.mine(['alice', 'mallory', 1n])
}
