// On Anvil: bonds a signer, has it sign each kind of lie, and slashes it with `verirpc attest challenge`.
import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type Address, formatEther, type Hex, parseEther, type RpcBlock, toHex, zeroAddress } from 'viem'
import { generatePrivateKey, privateKeyToAddress } from 'viem/accounts'
import { startAnvil } from '../demo/anvil.ts'
import { type Child, startChild } from '../demo/child.ts'
import { openLedger } from '../demo/ledger.ts'
import { Relay } from '../demo/relay.ts'
import { call } from '../demo/rpc.ts'
import { heading, paint, print, say } from '../demo/terminal.ts'
import { deployBond } from './bond.ts'
import { askSigned, signAgain } from './liar.ts'
import { liesAbout } from './lies.ts'

const CLI: string = fileURLToPath(new URL('../../dist/commands/cli.js', import.meta.url))
const BOND: bigint = parseEther('10')

const folder: string = mkdtempSync(join(tmpdir(), 'verirpc-slashing-'))
process.once('exit', () => rmSync(folder, { recursive: true }))
const node: Child = await startAnvil('--slots-in-an-epoch', '1')
const providers: Relay[] = await Promise.all([1, 2, 3].map(() => Relay.start(node.url)))
const challengerKey: Hex = generatePrivateKey()
const challenger: Address = privateKeyToAddress(challengerKey)
const environment: NodeJS.ProcessEnv = {
  VERIRPC_UPSTREAMS: providers.map(({ url }) => url).join(),
  VERIRPC_CHALLENGER_KEY: challengerKey,
}

/** Saves the reply, and gives it to the command. Resolves with what that prints. */
function attest(command: string, reply: object, ...flags: string[]): Promise<string> {
  const file = join(folder, 'answer.json')
  writeFileSync(file, JSON.stringify(reply))
  return new Promise((resolve, reject) =>
    execFile(process.execPath, [CLI, 'attest', command, file, ...flags], { env: environment }, (error, output) =>
      error && error.code !== 1 ? reject(error) : resolve(output.trim()),
    ),
  )
}

async function balanceOf(account: Address): Promise<string> {
  return Number(formatEther(BigInt(await call(node.url, 'eth_getBalance', account, 'latest')))).toFixed(2)
}

// Anvil pays fees to the zero address, where they would look burnt.
await call(node.url, 'anvil_setCoinbase', privateKeyToAddress(generatePrivateKey()))
const ledger = await openLedger(node.url)
const block: Hex = toHex(await ledger.mine(['alice', 'bridge', 1200n], ['bob', 'bridge', 5n]))
const [transaction] = (await call<RpcBlock>(node.url, 'eth_getBlockByNumber', block, false)).transactions as [Hex]
const lies = liesAbout({ token: ledger.token, holder: ledger.holders[0]?.address as Address, block, transaction })

const bond = await deployBond(node.url)
// A slashed key can never be bonded again, so each lie takes a new one.
const [honestKey, ...liarKeys] = [0, ...lies].map(() => generatePrivateKey()) as [Hex, ...Hex[]]
for (const key of [honestKey, ...liarKeys]) await bond.deposit(privateKeyToAddress(key), BOND)
await call(node.url, 'anvil_setBalance', challenger, toHex(parseEther('1')))
await call(node.url, 'evm_mine')
await call(node.url, 'evm_setAutomine', true)

const signer: Child = await startChild([process.execPath, CLI, '--port', '0'], (line) => JSON.parse(line).url, {
  ...environment,
  VERIRPC_ATTEST_KEY: honestKey,
  VERIRPC_ATTEST_CONTRACT: bond.address,
  VERIRPC_ATTEST_FINAL: 'true',
})

heading('A true answer')
say(`The bond contract is at ${bond.address}. Each signer has put ${formatEther(BOND)} ETH in it.`)
const replies = await Promise.all(lies.map(({ request }) => askSigned<never>(signer.url, ...request)))
say((await attest('verify', replies)).split('\n')[0] as string, undefined, 'verify     ')
say(await attest('challenge', replies), 'green', 'challenge  ')

heading('Lies')
for (const [index, { name, tell }] of lies.entries()) {
  const lie = signAgain(tell(replies[index] as (typeof replies)[0]), liarKeys[index] as Hex)
  const outcome = JSON.parse(await attest('challenge', lie, '--send', '--contract', bond.address, '--json'))
  if (!outcome.slashed) throw new Error(`${name} was not slashed`)
  print(`${name.padEnd(22)}${paint('red', 'slashed')} for ${outcome.gasUsed.toLocaleString('en')} gas`)
  say(outcome.lie, 'dim', '  ')
}

heading('In the end')
say(
  `The challenger began with 1 ETH, and has ${await balanceOf(challenger)}. ${await balanceOf(zeroAddress)} ETH is burnt.`,
)
say(`The contract still holds ${await balanceOf(bond.address)} ETH: the bond of the honest signer.`)
await Promise.all([signer, node, ...providers].map((each) => each.stop()))
