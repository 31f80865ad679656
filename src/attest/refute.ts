// Compares a signed claim with verified data, and writes the challenge for something in it that is false.
import pMap from 'p-map'
import { Refusal } from '../quorum/refusal.ts'
import { type Hex, keccakHex, toHex, toQuantity } from '../runtime/bytes.ts'
import type { Account } from '../verify/account.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { hasWholeBloom, ZERO_HASH } from '../verify/coverage.ts'
import { ethereum } from '../verify/families/ethereum.ts'
import { rulesFor } from '../verify/families/index.ts'
import { logMatcher } from '../verify/log-filter.ts'
import { orderedProof } from '../verify/ordered-root.ts'
import { type Receipt, readReceipts } from '../verify/read-receipts.ts'
import type { BlockReceipts } from '../verify/receipts.ts'
import { type EncodedList, itemAt } from '../verify/rlp/encoded-list.ts'
import { trieProof } from '../verify/trie.ts'
import { challengeData, conflictData } from './bond-abi.ts'
import type { SignedClaim } from './check-answer.ts'
import { claimTrie, hashOfLogs, hashOfReceipt, keyOf } from './claim-trie.ts'
import { type LogsClaim, type ReceiptsClaim, STATE_FIELDS, type StateClaim } from './claims.ts'

export interface BlockLists {
  readonly transactions: EncodedList
  readonly receipts: BlockReceipts
}

/** Verified data about the block of one claim. Each throws if it cannot be had. */
export interface VerifiedData {
  /** The block, and then each parent down to this height. */
  headers(from: number): Promise<readonly BlockHeader[]>
  lists(header: BlockHeader): Promise<BlockLists>
  account(address: Hex, slots: readonly Hex[]): Promise<Account>
  /** The block that the chain has at its height. */
  canonical(): Promise<BlockHeader>
}

export interface Challenge {
  readonly signed: SignedClaim
  /** What is false, in words. */
  readonly lie: string
  readonly data: Hex
}

interface Difference {
  readonly index: number
  readonly isOfTransaction: boolean
  readonly lie: string
}

const BLOCKS_AT_ONCE = 4

/** Undefined if the claim is true. */
export async function refute(signed: SignedClaim, verified: VerifiedData): Promise<Challenge | undefined> {
  const { claim, block } = signed
  if (claim.type === 'State') return refuteState(signed, claim, verified)
  if (claim.type !== 'Final') return refuteList(signed, claim, verified)
  const actual = await verified.canonical()
  if (actual.hash === block.hash) return undefined
  const lie = `block ${block.number} is ${actual.hash}, and ${block.hash} was signed as final`
  return { signed, lie, data: challengeData(signed, encoded(actual)) }
}

/** For a signer that has called two blocks of one height final. That needs no data, and works for any chain. */
export function findConflict(claims: readonly SignedClaim[]): Challenge | undefined {
  const byHeight = new Map<string, SignedClaim>()
  for (const signed of claims.toSorted((a, b) => b.expiry - a.expiry)) {
    const { claim, signer, contract, block } = signed
    if (claim.type !== 'Final') continue
    const key = [signer, contract.chainId, contract.address, block.chainId, block.number].join()
    const later = byHeight.get(key) ?? signed
    byHeight.set(key, later)
    if (later.block.hash === block.hash) continue
    const lie = `two blocks of height ${block.number} were signed as final`
    return { signed: later, lie, data: conflictData(later, signed) }
  }
  return undefined
}

async function refuteState(
  signed: SignedClaim,
  { account: address, values }: StateClaim,
  verified: VerifiedData,
): Promise<Challenge | undefined> {
  const slots = values.flatMap(({ field, slot }) => (STATE_FIELDS[field] === 'slot' ? slot : []))
  const [header] = await verified.headers(signed.block.number)
  const account = await verified.account(address, slots)
  for (const [index, { field, slot, value }] of values.entries()) {
    const name = STATE_FIELDS[field] as (typeof STATE_FIELDS)[number]
    const stored = name === 'slot' ? account.slots[slots.indexOf(slot)] : undefined
    const actual = (name === 'slot' ? stored?.value : account[name]) as Hex
    if (BigInt(actual) === value) continue
    const proof = { header: encoded(header), index, account: account.accountProof, slot: stored?.proof ?? [] }
    const lie = `${stored ? `slot ${slot}` : `the ${name}`} of ${address} is ${actual}, not ${toQuantity(value)}`
    return { signed, lie, data: challengeData(signed, proof) }
  }
  return undefined
}

async function refuteList(
  signed: SignedClaim,
  claim: ReceiptsClaim | LogsClaim,
  verified: VerifiedData,
): Promise<Challenge | undefined> {
  const headers = await verified.headers(claim.type === 'Logs' ? claim.fromBlock : signed.block.number)
  const matcher = claim.type === 'Logs' ? logMatcher(claim) : undefined
  const rules = rulesFor(signed.block.chainId)
  const contentOf = (receipt: Receipt): Hex => {
    if (claim.type === 'Logs')
      return hashOfLogs(receipt.logs.filter(({ address, topics }) => matcher?.matches(address, topics)))
    return receipt.index < claim.firstIndex || receipt.index > claim.lastIndex ? ZERO_HASH : hashOfReceipt(receipt)
  }
  const check = async (header: BlockHeader, depth: number): Promise<Challenge | undefined> => {
    const isListed = claim.entries.some(({ blockNumber }) => blockNumber === header.number)
    if (!isListed && hasWholeBloom(header, rules) && matcher?.mayMatchIn(header) === false) return undefined
    const lists = await verified.lists(header)
    const listOf = (each: Difference): EncodedList =>
      each.isOfTransaction ? lists.transactions : lists.receipts.encoded
    const sizeOf = (each: Difference): number => itemOrNone(listOf(each), each.index).length
    // A challenge holds the whole item, and a transaction's size and gas are capped.
    const [smallest] = differencesIn(header, lists, claim, contentOf).sort((a, b) => sizeOf(a) - sizeOf(b))
    if (!smallest) return undefined
    const { index, isOfTransaction, lie } = smallest
    const proof = {
      headers: headers.slice(0, depth + 1).map(encoded),
      index,
      claimed: trieProof(claimTrie(claim.entries), keyOf({ blockNumber: header.number, index })),
      isOfTransaction,
      actual: orderedProof(listOf(smallest), index),
    }
    return { signed, lie: `at index ${index} of block ${header.number}, ${lie}`, data: challengeData(signed, proof) }
  }
  // Neither a block that cannot be read nor a lie that is too large to challenge may hide another lie.
  const refusals: Refusal[] = []
  const setAside = (error: unknown): undefined => {
    if (!(error instanceof Refusal)) throw error
    refusals.push(error)
  }
  const found = await pMap(headers, (...args) => check(...args).catch(setAside), { concurrency: BLOCKS_AT_ONCE })
  const [smallest] = found.filter((each) => !!each).sort((a, b) => a.data.length - b.data.length)
  if (!smallest && refusals[0]) throw refusals[0]
  return smallest
}

function differencesIn(
  header: BlockHeader,
  { transactions, receipts }: BlockLists,
  { type, entries }: ReceiptsClaim | LogsClaim,
  contentOf: (receipt: Receipt) => Hex,
): Difference[] {
  const claimed = new Map(
    entries.filter((each) => each.blockNumber === header.number).map((each) => [each.index, each]),
  )
  // Families differ only in what follows the logs, which no claim covers.
  const actual = Array.from(readReceipts(receipts, ethereum), contentOf)
  const what = type === 'Logs' ? 'logs are' : 'a receipt is'
  return [...new Set([...actual.keys(), ...claimed.keys()])].flatMap((index): Difference | [] => {
    const [entry, content] = [claimed.get(index), actual[index] ?? ZERO_HASH]
    if ((entry?.contentHash ?? ZERO_HASH) !== content) {
      const how = !entry ? 'left out' : content === ZERO_HASH ? 'invented' : 'changed'
      return { index, isOfTransaction: false, lie: `${what} ${how}` }
    }
    if (!entry || (entry.blockHash === header.hash && entry.transactionHash === keccakHex(itemAt(transactions, index))))
      return []
    return { index, isOfTransaction: true, lie: `${what} given under a false transaction hash or block hash` }
  })
}

function itemOrNone(list: EncodedList, index: number): Uint8Array {
  return index < list.ends.length ? itemAt(list, index) : new Uint8Array()
}

function encoded(header: BlockHeader | undefined): Hex {
  return toHex(header?.encoded as Uint8Array)
}
