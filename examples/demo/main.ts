// `npm run demo`. Every amount, check and error that it prints comes from a reply or from verirpc's log.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Address, type Hex, type RpcLog, toHex } from 'viem'
import type { Ledger } from './ledger.ts'
import { onInterrupt } from './on-interrupt.ts'
import { ask, type Reply, resultOf } from './rpc.ts'
import { printSideBySide } from './side-by-side.ts'
import { type Stage, setStage } from './stage.ts'
import { subscribeToLogs } from './subscribe.ts'
import { heading, paint, print, type Style, say } from './terminal.ts'
import { balanceData } from './token.ts'

const FIRST_TRANSFERS = 2
const TRIES = 10
const RETRY_MS = 500

function logsSince(block: number, { url }: { url: string }): Promise<Reply<RpcLog[]>> {
  return ask(url, 'eth_getLogs', { fromBlock: `0x${block.toString(16)}` })
}

/** Asks again after an error, as a client would: on a busy machine the demo's short timeout can run out. */
async function retried<T>(request: () => Promise<Reply<T>>): Promise<Reply<T>> {
  for (let tries = 1; ; tries++) {
    const reply = await request()
    if (!reply.error || tries === TRIES) return reply
    await sleep(RETRY_MS)
  }
}

function sayTransfers({ read }: Ledger, logs: Reply<RpcLog[]>, style: Style, label: string): void {
  for (const { from, to, value } of resultOf(logs).map(read))
    say(`${from} → ${to} ${value.toLocaleString('en-US')}`, style, label)
}

async function compare({ ledger, liar, verirpc }: Stage, block: number): Promise<void> {
  const verified = await retried(() => logsSince(block, verirpc))
  const claimed = await logsSince(block, liar)
  printSideBySide(resultOf(claimed).map(ledger.read), resultOf(verified).map(ledger.read), verirpc.caught)
  print()
  print(paint('dim', `HTTP ${verified.status}, x-verirpc-assurance: ${verified.assurance}`))
}

async function showLie(stage: Stage): Promise<void> {
  const { quorum, operators } = await stage.verirpc.becomes('ready', ({ ready }) => ready)
  heading('1. The fastest provider lies')
  say(
    `The same eth_getLogs, sent to the liar and to verirpc, which takes the header that ${quorum} of ${operators} providers agree on and checks the receipts against it:`,
  )
  print()
  await compare(stage, FIRST_TRANSFERS)
}

/** Returns the block that was made during the outage. */
async function showRefusal({ ledger, honest, liar, verirpc }: Stage): Promise<number> {
  heading('2. The honest providers are knocked out')
  for (const relay of honest) relay.goDown()
  const block = await ledger.mine(['mallory', 'bridge', 9n])
  say(`Block ${block} arrives, and only the liar is left to say what is in it:`)
  print()
  sayTransfers(ledger, await logsSince(block, liar), 'red', 'liar says      ')
  await verirpc.becomes('unready', ({ ready }) => !ready)
  const { error, status } = await logsSince(block, verirpc)
  if (!error) throw new Error('verirpc answered without a quorum')
  say(error.message, 'yellow', 'verirpc says   ')
  print()
  print(paint('dim', `HTTP ${status}, error ${error.code}, reason: ${error.data?.reason}`))
  return block
}

async function showRecovery(stage: Stage, block: number): Promise<void> {
  heading('3. They come back')
  for (const relay of stage.honest) relay.recover()
  await stage.verirpc.becomes('ready again', ({ ready, head }) => ready && head?.number === block)
  await compare(stage, block)
}

async function showReorg({ ledger, verirpc }: Stage): Promise<void> {
  heading('4. A reorg takes a deposit back')
  say('A bridge subscribes to logs over WebSocket. Mallory pays it, and then an anvil_reorg replaces her block:')
  print()
  const logs = await subscribeToLogs(verirpc.url, { address: ledger.token })
  const showNext = async (): Promise<void> => {
    const log = await logs.next()
    const { block, from, to, value } = ledger.read(log)
    const event = `block ${block} (${log.blockHash?.slice(0, 10)})   ${`${from} → ${to} ${value}`.padEnd(24)}`
    print(event + paint(log.removed ? 'yellow' : 'dim', `removed: ${log.removed}`))
  }
  await ledger.mine(['mallory', 'bridge', 500n])
  await showNext()
  await ledger.reorg('mallory', 'bob', 500n)
  await showNext()
  await showNext()
  logs.close()
}

async function showCall({ ledger, honest, liar, verirpc }: Stage): Promise<void> {
  heading('5. All three providers lie about a balance')
  say(
    "No vote can help now. So verirpc runs the token's balanceOf itself, on code and storage that it has proven against the header:",
  )
  print()
  for (const relay of [...honest, liar])
    relay.lie = (result, { method }) => (method === 'eth_call' ? toHex(9_000_000, { size: 32 }) : result)
  const mallory = ledger.holders.find(({ name }) => name === 'mallory')?.address as Address
  const call = { to: ledger.token, data: balanceData(mallory) }
  const [claimed, verified] = [
    await ask<Hex>(liar.url, 'eth_call', call, 'latest'),
    await retried(() => ask<Hex>(verirpc.url, 'eth_call', call, 'latest')),
  ]
  say(`mallory has ${BigInt(resultOf(claimed)).toLocaleString('en-US')}`, 'red', 'providers say  ')
  say(`mallory has ${BigInt(resultOf(verified)).toLocaleString('en-US')}`, 'green', 'verirpc says   ')
  print()
  print(paint('dim', `HTTP ${verified.status}, x-verirpc-assurance: ${verified.assurance}`))
}

async function showCollusion({ ledger, liar, validators, verirpc }: Stage): Promise<void> {
  heading('6. They forge a whole block')
  const block = await validators.sign()
  await verirpc.becomes('anchored', ({ anchor }) => anchor?.signed?.number === block)
  say(
    `So far a quorum has decided which block is real. Now the validators, simulated here, sign block ${block}. Every provider then swaps it for a block whose roots all verify, and builds on that:`,
  )
  print()
  await ledger.reorg('mallory', 'bridge', 9000n)
  await ledger.mine()
  const named = (): Set<string> =>
    new Set(verirpc.caught.filter(({ check }) => check === 'signedChain').map(({ upstream }) => upstream))
  await verirpc.becomes('aware of the forgery', ({ operators }) => named().size === operators)
  sayTransfers(ledger, await logsSince(block, liar), 'red', 'providers say  ')
  const verified = await retried(() => logsSince(block, verirpc))
  sayTransfers(ledger, verified, 'green', 'verirpc says   ')
  say([...named()].sort().join(', '), 'yellow', 'and names      ')
  print()
  print(paint('dim', `HTTP ${verified.status}, x-verirpc-basis: ${verified.basis}`))
}

async function invite({ verirpc, liar }: Stage): Promise<void> {
  const isFalseData = ({ check }: { check: string }): boolean => check !== 'signedChain'
  const { recentFindings } = await verirpc.becomes('done writing evidence', (status) =>
    status.recentFindings.some(isFalseData),
  )
  heading('Your turn')
  print("The liar's replies were kept as evidence, which anyone can check offline:")
  print()
  print(`npx verirpc evidence verify evidence/${recentFindings.findLast(isFalseData)?.file}`)
  print()
  print(`verirpc keeps refusing the forgery at ${paint('cyan', verirpc.url)}`)
  print()
  print(`curl ${verirpc.url} -H 'content-type: application/json' \\`)
  print(`  -d '{"jsonrpc":"2.0","id":1,"method":"eth_getLogs","params":[{}]}'`)
  print()
  print(`A provider, to compare    ${liar.url}`)
  print(`Each provider's record    ${verirpc.url}/status`)
  print()
  print(paint('dim', 'Ctrl-C stops everything.'))
}

let stage: Stage | undefined
let isStopping = false

/** The children would end by themselves a moment after this process; waiting frees the port before the prompt is back. */
async function stop(code: number, problem?: unknown): Promise<void> {
  if (isStopping) return
  isStopping = true
  if (problem) console.error('\nThe demo failed:', problem)
  await Promise.all([stage?.verirpc.stop(), stage?.anvil.stop()])
  process.exit(code)
}

async function fail(problem: unknown): Promise<void> {
  // Ctrl-C reaches the children too, and their end may be noticed before the signal is.
  await sleep(100)
  await stop(1, problem)
}

onInterrupt(() => void stop(0))

try {
  print()
  print(`${paint('bold', 'verirpc demo')}: a token on a local Anvil chain, behind three providers`)
  stage = await setStage(Number(process.env.PORT ?? 8545))
  await showLie(stage)
  await showRecovery(stage, await showRefusal(stage))
  await showReorg(stage)
  await showCall(stage)
  await showCollusion(stage)
  await invite(stage)
  const gone = await Promise.race([stage.anvil.ended.then(() => 'Anvil'), stage.verirpc.ended.then(() => 'verirpc')])
  await fail(`${gone} has stopped`)
} catch (error) {
  await fail(error)
}
