// Describes the first difference between a false reply and the verified data. An evidence file stores this text and is
// checked against it, so changing a word needs a new version of the format.
import { canonicalValue } from '../quorum/json-equivalence.ts'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { stringifyJson } from '../runtime/json.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { type BlockBody, readWithdrawals } from '../verify/body.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'
import { partiesOf } from '../verify/derived.ts'
import type { Family } from '../verify/families/family.ts'
import { type Log, type Receipt, readReceipts } from '../verify/read-receipts.ts'
import type { Parties } from '../verify/receipt-claims.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { recoverSenders } from '../verify/senders.ts'
import { readTransaction } from '../verify/transaction.ts'
import type { CheckInput } from './checks/input.ts'

/** A verified header, transaction, receipt or log as nodes show it, without the fields that vary between clients. */
export class Expected {
  readonly name: string
  readonly fields: Claims

  constructor(name: string, fields: Claims) {
    this.name = name
    this.fields = fields
  }
}

const HEX = /^0x[\da-f]*$/i
/** Fields that hold bytes, in which a leading zero counts. */
const BYTES: ReadonlySet<string> = new Set(['data', 'input', 'extraData', 'retryData', 'code'])
/** These shift when an item before them is dropped, so they do not tell which item is which. */
const POSITION_KEYS: ReadonlySet<string> = new Set(['logIndex', 'transactionIndex', 'cumulativeGasUsed'])
const LONGEST_SHOWN = 66
const senders = new WeakMap<BlockBody, readonly Hex[]>()

/** Skips fields that either side lacks, since honest clients differ there, and `POSITION_KEYS` unless `isStrict`. */
export function firstDifference(claim: unknown, truth: Expected, isStrict = true): string | undefined {
  if (!isRecord(claim)) return `${truth.name} is malformed`
  for (const [key, value] of Object.entries(truth.fields)) {
    if (!isStrict && POSITION_KEYS.has(key)) continue
    const claimed = key === 'logs' ? (claim.logs ?? []) : claim[key]
    const found = differenceAt(key, claimed, value, truth.name, isStrict)
    if (found) return found
  }
  return undefined
}

/** `key` names the list, as in "logs", and `owner` what holds it. */
export function listDifference(
  key: string,
  claim: unknown,
  truth: readonly Expected[],
  owner: string,
  isStrict = true,
): string | undefined {
  const claimed: unknown[] = Array.isArray(claim) ? claim : []
  const isSame = (one: unknown, item: Expected | undefined): boolean => !!item && !firstDifference(one, item, false)
  const unlike = truth.findIndex((item, index) => !isSame(claimed[index], item))
  const at = unlike < 0 ? truth.length : unlike
  const [wanted, given] = [truth[at], claimed[at]]
  if (wanted || claimed.length > at) {
    const comesLater = claimed.slice(at).some((each) => isSame(each, wanted))
    const isTrue = truth.slice(at).some((item) => isSame(given, item))
    if (claimed.length > truth.length && !isTrue) return `item ${at} in the ${key} of ${owner} does not exist`
    if (claimed.length < truth.length && !comesLater) return `${wanted?.name} is missing`
    if (comesLater || isTrue) return `${wanted?.name} is not in its place`
    return firstDifference(given, wanted as Expected, isStrict)
  }
  if (!isStrict) return undefined
  for (const [index, item] of truth.entries()) {
    const found = firstDifference(claimed[index], item)
    if (found) return found
  }
  return undefined
}

function differenceAt(
  key: string,
  claim: unknown,
  truth: unknown,
  owner: string,
  isStrict: boolean,
): string | undefined {
  if (isAbsent(claim) || truth === undefined) return undefined
  if (key === 'logs' || (Array.isArray(truth) && truth[0] instanceof Expected))
    return listDifference(key, claim, truth as Expected[], owner, isStrict)
  if (Array.isArray(truth)) {
    const count = Array.isArray(claim) ? claim.length : 0
    if (count !== truth.length) return `${owner} has ${count} items in ${key}, not ${truth.length}`
    return truth
      .map((item, index) => differenceAt(`${key}[${index}]`, (claim as unknown[])[index], item, owner, isStrict))
      .find(Boolean)
  }
  if (isRecord(truth)) return firstDifference(claim, new Expected(`${key} of ${owner}`, truth), isStrict)
  const [given, wanted] = [claim, truth].map((value) => spellingOf(value, key))
  if (given === wanted || (truth === null && given === '0x0')) return undefined
  const isShown = [claim, truth].every((value) => value === null || isShort(value))
  return isShown ? `${owner} has ${key} ${claim}, not ${truth ?? 'none'}` : `${owner} has a false ${key}`
}

/** One text for all the spellings of a value. */
export function spellingOf(value: unknown, key: string): string {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= 0) return `0x${value.toString(16)}`
  if (typeof value !== 'string' || !HEX.test(value)) return stringifyJson(value)
  return BYTES.has(key) ? canonicalValue(value, false) : canonicalValue(`0x0${value.slice(2)}`, true)
}

function isShort(value: unknown): boolean {
  return typeof value === 'number' || (typeof value === 'string' && value.length <= LONGEST_SHOWN && HEX.test(value))
}

/** The body's senders, recovered once however many replies are compared with it. */
export function sendersIn(body: BlockBody, family: Family): readonly Hex[] {
  const known = senders.get(body) ?? recoverSenders(body, family).value
  senders.set(body, known)
  return known
}

export function expectedHeader(header: BlockHeader, { forkFields }: Family, name?: string): Expected {
  const inactive = Object.fromEntries(forkFields.map(([key]) => [key, null]))
  return new Expected(name ?? `block ${header.number}`, { ...inactive, ...header.fields, hash: header.hash })
}

export function expectedTransactions({ header, rules: { family } }: CheckInput, body: BlockBody): Expected[] {
  return body.transactionHashes.map((hash, index) => {
    const { type, fields } = readTransaction(itemAt(body.transactions, index), family)
    const hashed = family.transactionTypes.get(type)?.names?.map((name) => [name, fields[name]]) ?? []
    return new Expected(`transaction ${hash}`, {
      type: toQuantity(type),
      ...Object.fromEntries(hashed),
      hash,
      from: sendersIn(body, family)[index],
      ...positionFields(header, index),
    })
  })
}

export function expectedWithdrawals({ withdrawals }: BlockBody): Expected[] {
  const all = withdrawals ? readWithdrawals(withdrawals) : []
  return all.map((fields) => new Expected(`withdrawal ${Number(fields.index)}`, fields))
}

export function expectedReceipts(input: CheckInput): Expected[] | undefined {
  const { header, truth, rules } = input
  const { receipts, body } = truth
  if (!receipts) return undefined
  return Array.from(readReceipts(receipts, rules.family), (receipt) => {
    const { index, outcome, cumulativeGasUsed, logsBloom } = receipt
    const transactionHash = body?.transactionHashes[index]
    return new Expected(`the receipt of transaction ${transactionHash ?? index}`, {
      logs: receipt.logs.map((log) => expectedLog(input, log)),
      type: toQuantity(receipt.type),
      [receipts.outcome]: outcome,
      cumulativeGasUsed,
      ...receipt.trailer,
      gasUsed: toQuantity(receipt.gasUsed),
      logsBloom,
      transactionHash,
      ...(body && expectedParties(body, receipt, rules.family)),
      ...positionFields(header, index),
    })
  })
}

export function expectedLog(
  { header, truth }: CheckInput,
  { address, topics, data, logIndex, transactionIndex }: Log,
): Expected {
  const transactionHash = truth.body?.transactionHashes[transactionIndex]
  return new Expected(`log ${logIndex} of transaction ${transactionHash ?? transactionIndex}`, {
    address,
    topics,
    data,
    transactionHash,
    logIndex: toQuantity(logIndex),
    ...positionFields(header, transactionIndex),
  })
}

/** A receipt's `from`, `to` and `contractAddress`. The last is left out where only a vote can give it. */
export function expectedParties(body: BlockBody, { index, type, trailer }: Receipt, family: Family): Partial<Parties> {
  const transaction = readTransaction(itemAt(body.transactions, index), family)
  const parties = partiesOf(transaction, sendersIn(body, family)[index] as Hex, trailer.depositNonce)
  const isVoted = !parties.to && family.extras?.isVoted('contractAddress', { type, ...trailer })
  return isVoted ? { from: parties.from, to: parties.to } : parties
}

function positionFields({ hash, fields }: BlockHeader, index: number): Claims {
  return { blockHash: hash, blockNumber: fields.number, transactionIndex: toQuantity(index) }
}
