// Chains with transactions that Ethereum lacks, from reference libraries and nothing in `src/`.
import { type Input, RLP } from '@ethereumjs/rlp'
import { concatBytes, type Hex, numberToHex } from 'viem'
import { expect } from 'vitest'
import { GET_BLOCK } from '../support/chain/node.ts'
import { type Execution, execute, receiptsJson } from '../support/chain/receipt.ts'
import { headerItems, referenceBloom, referenceKeccak, referenceRoot, rehash } from '../support/chain/reference.ts'
import { GWEI, signTransaction } from '../support/chain/transaction.ts'
import { type Fork, type MadeBlock, makeBlock, type TransactionSpec } from '../support/chain.ts'
import type { FakeProvider } from '../support/provider.ts'
import type { Json, Reply, TestProxy } from '../support/proxy.ts'
import { TOKEN, TRANSFER } from '../support/world.ts'

export const BASE_FEE = 7n * GWEI
export const LOG = { address: TOKEN, topics: [TRANSFER], data: '0x01' } as const
export const NO_SIGNATURE = {
  nonce: '0x0',
  gas: '0x0',
  gasPrice: '0x0',
  value: '0x0',
  input: '0x',
  v: '0x0',
  r: '0x0',
  s: '0x0',
}

export interface Item {
  json: Json
  envelope: Uint8Array
  logs?: TransactionSpec['logs']
  /** What nodes show in the receipt beside Ethereum's fields, or in place of them. */
  receipt?: object
  /** What is hashed after the receipt's logs. */
  trailer?: Input[]
}

export interface Recipe {
  chainId: number
  fork: Fork
  first?: number
  length?: number
  items: (number: number) => Item[] | Promise<Item[]>
  /** Fields that are hashed, and fields that nodes only show. */
  header?: object
  shown?: object
  /** Hashed after every field that Ethereum has. */
  appended?: Record<string, Hex>
}

export function unsigned(type: number, hashed: Input[], shown: object): Item {
  const envelope = concatBytes([Uint8Array.of(type), RLP.encode(hashed)])
  return { envelope, json: { ...NO_SIGNATURE, type: numberToHex(type), hash: referenceKeccak(envelope), ...shown } }
}

export async function signed(
  chainId: number,
  nonce: number,
  receipt: object = {},
  spec: TransactionSpec = {},
): Promise<Item> {
  const made = await signTransaction(spec, { chainId, fork: 'london', baseFee: BASE_FEE, defaultNonce: nonce })
  return { ...made, logs: [LOG], receipt }
}

export async function forge(recipe: Recipe): Promise<MadeBlock[]> {
  const { first = 1, length = 3 } = recipe
  const chain: MadeBlock[] = []
  for (let number = first; number < first + length; number++) chain.push(await forgeBlock(recipe, number, chain.at(-1)))
  return chain
}

async function forgeBlock(recipe: Recipe, number: number, parent: MadeBlock | undefined): Promise<MadeBlock> {
  const { chainId, fork } = recipe
  const empty = await makeBlock({ chainId, fork, number }, parent)
  const items = await recipe.items(number)
  const executions = execute(
    items.map(({ logs = [] }) => ({ logs })),
    fork,
  )
  const known = rehash({
    ...empty.block,
    transactionsRoot: await referenceRoot(items.map(({ envelope }) => envelope)),
    receiptsRoot: await referenceRoot(items.map((item, index) => encodeReceipt(item, executions[index] as Execution))),
    logsBloom: referenceBloom(executions.flatMap(({ logs }) => logs)),
    gasUsed: executions.at(-1)?.cumulativeGasUsed ?? '0x0',
    ...recipe.header,
  })
  const appended = Object.values(recipe.appended ?? {})
  const header = {
    ...known,
    ...recipe.appended,
    hash: referenceKeccak(RLP.encode([...headerItems(known), ...appended])),
  }
  const place = { blockHash: header.hash, blockNumber: header.number, blockTimestamp: header.timestamp }
  const transactions = items.map(({ json }, index) => ({ ...json, ...place, transactionIndex: numberToHex(index) }))
  const receipts = receiptsJson(transactions, executions, fork, 0n).map((each, index) => ({
    ...each,
    ...items[index]?.receipt,
  }))
  return { ...empty, block: { ...header, ...recipe.shown, transactions }, receipts }
}

function encodeReceipt({ json, trailer = [] }: Item, { cumulativeGasUsed, logsBloom, logs }: Execution): Uint8Array {
  const logItems = logs.map(({ address, topics, data }) => [address, topics, data])
  const fields = RLP.encode([1n, BigInt(cumulativeGasUsed), logsBloom, logItems, ...trailer])
  return json.type === '0x0' ? fields : concatBytes([Uint8Array.of(Number(json.type)), fields])
}

export function at(chain: readonly MadeBlock[], number: number): MadeBlock {
  return chain.find(({ block }) => Number(block.number) === number) as MadeBlock
}

/** The block, its receipts and logs, and each transaction by hash, are as the nodes have them. `size` is dialect. */
export async function expectServed(proxy: TestProxy, { block, receipts }: MadeBlock, label: string): Promise<void> {
  const expectReply = async (result: unknown, method: string, ...params: unknown[]) =>
    expect(await proxy.call(method, ...params), method).toEqual({ result, assurance: label, status: 200 })
  const size = expect.any(String)
  const hashes = block.transactions.map(({ hash }) => hash)
  await expectReply({ ...block, size }, 'eth_getBlockByNumber', block.number, true)
  await expectReply({ ...block, size, transactions: hashes }, 'eth_getBlockByHash', block.hash, false)
  await expectReply(receipts, 'eth_getBlockReceipts', block.number)
  await expectReply(
    receipts.flatMap(({ logs }) => logs),
    'eth_getLogs',
    { blockHash: block.hash },
  )
  for (const [index, hash] of hashes.entries()) {
    await expectReply(block.transactions[index], 'eth_getTransactionByHash', hash)
    await expectReply(receipts[index], 'eth_getTransactionReceipt', hash)
  }
}

export function expectRefused({ error, result }: Reply, reason: string): void {
  expect({ result, code: error?.code, reason: error?.data?.reason }).toEqual({ code: -32002, reason })
}

export type Part = 'transactions' | 'receipts'
export type Edit = (items: Json[]) => unknown

/** Has these providers edit the list in every full block, or every block's receipts. */
export function tamper(part: Part, edit: Edit, ...providers: FakeProvider[]): void {
  for (const { node } of providers) {
    if (part === 'receipts') node.alter('eth_getBlockReceipts', (receipts) => void edit(receipts))
    else node.alter(GET_BLOCK, (block, [, isFull]) => void (isFull && edit(block.transactions)))
  }
}

/** `undefined` drops a key. */
export function set(index: number, fields: object): Edit {
  return (items) => Object.assign(items.at(index), fields)
}

export async function read(proxy: TestProxy, part: Part, number: Hex): Promise<Reply> {
  if (part === 'receipts') return proxy.call('eth_getBlockReceipts', number)
  const reply = await proxy.call('eth_getBlockByNumber', number, true)
  return { ...reply, result: reply.result?.transactions }
}

export function truth({ block, receipts }: MadeBlock, part: Part): Json[] {
  return part === 'receipts' ? receipts : block.transactions
}
