// The claim that an answer makes. The signer and whoever checks its signature both read it from the JSON, with this.
// An answer that could mislead in a way that no challenge can show, as by naming another block, makes no claim.
import { RpcError } from '../rpc/errors.ts'
import { logQuery } from '../rpc/log-query.ts'
import {
  address,
  type BlockId,
  blockId,
  blockOrLatest,
  blockOrPending,
  flag,
  hash,
  type Params,
  parseParams,
} from '../rpc/params.ts'
import { storageKey, storageKeys } from '../rpc/storage-keys.ts'
import type { Hex } from '../runtime/bytes.ts'
import { asCount, asList, deniesHex, isAbsent } from '../verify/claims.ts'
import { ZERO_HASH } from '../verify/coverage.ts'
import { Malformed } from '../verify/errors.ts'
import { rulesFor } from '../verify/families/index.ts'
import { normalize, quantity } from '../verify/rlp/codecs.ts'
import { trieRoot } from '../verify/trie.ts'
import { claimTrie, type Entry, keyOf } from './claim-trie.ts'
import { type Claim, type ClaimedBlock, FINAL, STATE_FIELDS, type StateValue } from './claims.ts'
import { logEntries, NoClaim, receiptEntry, withExactKeys } from './read-entries.ts'

export interface Question {
  readonly method: string
  readonly params?: unknown
}

type Reader = (json: unknown, result: unknown, block: ClaimedBlock) => Claim

/** A challenge holds a header for each block of a range, and every slot. Nodes take no transaction over 128 KiB. */
const MAX_BLOCKS = 128
const MAX_SLOTS = 256
/** The contract compares each of a receipt's logs with each, and a transaction's gas is capped. */
const MAX_FILTER_VALUES = 64
const LAST_INDEX: bigint = 2n ** 64n - 1n

function reader<Args extends unknown[]>(
  params: Params<Args>,
  read: (result: unknown, block: ClaimedBlock, ...args: Args) => Claim,
): Reader {
  return (json, result, block) => read(result, block, ...parseParams(params, json))
}

const readBlock: Reader = reader<[BlockId, boolean]>([blockId, flag], (result, block, id) => {
  const { hash, number } = withExactKeys(result, 'the block')
  checkBlock(block, id, asCount(number, 'number'))
  if (hash !== block.hash) throw anotherBlock()
  return FINAL
})

const readBalance: Reader = reader([address, blockOrLatest], (result, block, account, id) =>
  stateClaim(block, id, account, [stateValue('balance', result)]),
)

const readNonce: Reader = reader([address, blockOrPending], (result, block, account, id) => {
  if (id === 'pending') throw new NoClaim('a pending nonce is in no block')
  return stateClaim(block, id, account, [stateValue('nonce', result)])
})

const readSlot: Reader = reader([address, storageKey, blockOrLatest], (result, block, account, key, id) =>
  stateClaim(block, id, account, [stateValue('slot', result, key.padded)]),
)

const readProof: Reader = reader([address, storageKeys, blockOrLatest], (result, block, account, keys, id) => {
  if (keys.length > MAX_SLOTS) throw new NoClaim(`it has more than ${MAX_SLOTS} slots`)
  const proof = withExactKeys(result, 'the proof')
  const slots = asList(proof.storageProof, 'storageProof').map((slot) => withExactKeys(slot, 'storageProof'))
  const isAsked = keys.every(({ padded }, index) => numberIn(slots[index]?.key, 'key') === BigInt(padded))
  if (!isAsked || slots.length > keys.length || deniesHex(proof.address, account))
    throw new NoClaim('it is about another account or other slots')
  const values = keys.map(({ padded }, index) => stateValue('slot', slots[index]?.value, padded))
  return stateClaim(block, id, account, [
    stateValue('nonce', proof.nonce),
    stateValue('balance', proof.balance),
    ...values,
  ])
})

const readReceipt: Reader = reader([hash], (result, block, wanted) => {
  const entry = receiptEntry(result)
  if (entry.transactionHash !== wanted) throw new NoClaim('it is about another transaction')
  const index = BigInt(entry.index)
  return { type: 'Receipts', firstIndex: index, lastIndex: index, ...listOf([entry], block, block.number) }
})

const readReceipts: Reader = reader([blockId], (result, block, id) => {
  checkBlock(block, id)
  const entries = asList(result, 'the receipts').map(receiptEntry)
  return { type: 'Receipts', firstIndex: 0n, lastIndex: LAST_INDEX, ...listOf(entries, block, block.number) }
})

const readLogs: Reader = reader([logQuery], (result, block, { filter, blockHash, fromBlock: from, toBlock }) => {
  if (from === 'pending' || toBlock === 'pending') throw anotherBlock()
  checkBlock(block, blockHash ? { hash: blockHash, requireCanonical: false } : toBlock)
  const fromBlock = from === toBlock ? block.number : from
  if (typeof fromBlock !== 'number') throw new NoClaim('fromBlock is a tag; give a number')
  if (fromBlock > block.number) throw anotherBlock()
  if (block.number - fromBlock >= MAX_BLOCKS) throw new NoClaim(`the range has more than ${MAX_BLOCKS} blocks`)
  if ([filter.addresses, ...filter.topics].flat().length > MAX_FILTER_VALUES)
    throw new NoClaim(`its filter has more than ${MAX_FILTER_VALUES} addresses and topics`)
  return { type: 'Logs', fromBlock, ...filter, ...listOf(logEntries(result), block, fromBlock) }
})

/** All that their answers claim is that the block is final. */
export const BLOCK_METHODS: readonly string[] = ['eth_getBlockByHash', 'eth_getBlockByNumber']

export const READERS: ReadonlyMap<string, Reader> = new Map([
  ...BLOCK_METHODS.map((method) => [method, readBlock] as const),
  ['eth_getBalance', readBalance],
  ['eth_getBlockReceipts', readReceipts],
  ['eth_getLogs', readLogs],
  ['eth_getProof', readProof],
  ['eth_getStorageAt', readSlot],
  ['eth_getTransactionCount', readNonce],
  ['eth_getTransactionReceipt', readReceipt],
])

/** Throws `NoClaim`, which says why there is none. */
export function readClaim({ method, params }: Question, result: unknown, block: ClaimedBlock): Claim {
  const read = READERS.get(method)
  if (!read) throw new NoClaim('no proof could refute an answer to this method')
  if (isAbsent(result)) throw new NoClaim('no proof could refute a null')
  try {
    return read(params, result, block)
  } catch (error) {
    if (error instanceof Malformed) throw new NoClaim(`${error.field ?? 'a part of it'} is not ${error.expected}`)
    throw error instanceof RpcError ? new NoClaim(`its request is invalid (${error.message})`) : error
  }
}

function listOf(
  entries: readonly Entry[],
  block: ClaimedBlock,
  from: number,
): { entries: readonly Entry[]; root: Hex } {
  const { family } = rulesFor(block.chainId)
  for (let number = from; number <= block.number; number++)
    if (family.coverageOf(number) !== 'all') throw notCovered(number)
  for (const [position, entry] of entries.entries()) {
    const { blockNumber, blockHash } = entry
    if (blockNumber < from || blockNumber > block.number || (blockNumber === block.number && blockHash !== block.hash))
      throw anotherBlock()
    if (position > 0 && keyOf(entry) <= keyOf(entries[position - 1] as Entry)) throw new NoClaim('it is out of order')
  }
  return { entries, root: trieRoot(claimTrie(entries)) }
}

function stateClaim(block: ClaimedBlock, id: BlockId, account: Hex, values: StateValue[]): Claim {
  checkBlock(block, id)
  if (rulesFor(block.chainId).family.stateCoverageOf(block.number) !== 'all') throw notCovered(block.number)
  return { type: 'State', account, values }
}

function stateValue(field: (typeof STATE_FIELDS)[number], json: unknown, slot: Hex = ZERO_HASH): StateValue {
  return { field: STATE_FIELDS.indexOf(field), slot, value: numberIn(json, field) }
}

function numberIn(json: unknown, name: string): bigint {
  return BigInt(normalize(quantity, json, name))
}

/** Which block a tag stands for is the signer's word. */
function checkBlock(block: ClaimedBlock, ...ids: BlockId[]): void {
  const isAnother = (id: BlockId): boolean =>
    typeof id === 'object' ? id.hash !== block.hash : typeof id === 'number' && id !== block.number
  if (ids.some(isAnother)) throw anotherBlock()
}

/** As on Polygon, where nodes add logs that no root covers. */
function notCovered(number: number): NoClaim {
  return new NoClaim(`on its chain, the header of block ${number} does not cover all of that`)
}

function anotherBlock(): NoClaim {
  return new NoClaim('it is about another block')
}
