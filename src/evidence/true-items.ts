// The truth in the shape of a reply, with the fields that are proven or derived and none that are dialect.

import { type Hex, toQuantity } from '../runtime/bytes.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { type BlockBody, readWithdrawals } from '../verify/body.ts'
import type { Claims } from '../verify/claims.ts'
import { partiesOf } from '../verify/derived.ts'
import type { Family } from '../verify/families/family.ts'
import { type Log, type Receipt, readReceipts } from '../verify/read-receipts.ts'
import type { Parties } from '../verify/receipt-claims.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { recoverSenders } from '../verify/senders.ts'
import { readTransaction } from '../verify/transaction.ts'
import type { Case } from './case.ts'
import { Item } from './difference.ts'

const senders = new WeakMap<BlockBody, readonly Hex[]>()

/** Recovered once, however many replies are held to the body. */
export function sendersIn(body: BlockBody, family: Family): readonly Hex[] {
  const known = senders.get(body) ?? recoverSenders(body, family).value
  senders.set(body, known)
  return known
}

export function trueHeader(header: BlockHeader, { forkFields }: Family): Item {
  const inactive = Object.fromEntries(forkFields.map(([name]) => [name, null]))
  return new Item(`block ${header.number}`, { ...inactive, ...header.fields, hash: header.hash })
}

export function trueTransactions({ header, rules: { family } }: Case, body: BlockBody): Item[] {
  return body.transactionHashes.map((hash, index) => {
    const { type, fields } = readTransaction(itemAt(body.transactions, index), family)
    const hashed = family.transactionTypes.get(type)?.names?.map((name) => [name, fields[name]]) ?? []
    return new Item(`transaction ${hash}`, {
      type: toQuantity(type),
      ...Object.fromEntries(hashed),
      hash,
      from: sendersIn(body, family)[index],
      ...placeOf(header, index),
    })
  })
}

export function trueWithdrawals({ withdrawals }: BlockBody): Item[] {
  const all = withdrawals ? readWithdrawals(withdrawals) : []
  return all.map((fields) => new Item(`withdrawal ${Number(fields.index)}`, fields))
}

export function trueReceipts(subject: Case): Item[] | undefined {
  const { header, truth, rules } = subject
  const { receipts, body } = truth
  if (!receipts) return undefined
  return Array.from(readReceipts(receipts, rules.family), (receipt) => {
    const { index, outcome, cumulativeGasUsed, logsBloom } = receipt
    const transactionHash = body?.transactionHashes[index]
    return new Item(`the receipt of transaction ${transactionHash ?? index}`, {
      logs: receipt.logs.map((log) => trueLog(subject, log)),
      type: toQuantity(receipt.type),
      [receipts.outcome]: outcome,
      cumulativeGasUsed,
      ...receipt.trailer,
      gasUsed: toQuantity(receipt.gasUsed),
      logsBloom,
      transactionHash,
      ...(body && trueParties(body, receipt, rules.family)),
      ...placeOf(header, index),
    })
  })
}

export function trueLog({ header, truth }: Case, { address, topics, data, logIndex, transactionIndex }: Log): Item {
  const transactionHash = truth.body?.transactionHashes[transactionIndex]
  return new Item(`log ${logIndex} of transaction ${transactionHash ?? transactionIndex}`, {
    address,
    topics,
    data,
    transactionHash,
    logIndex: toQuantity(logIndex),
    ...placeOf(header, transactionIndex),
  })
}

/** Without `contractAddress` where only a vote can give it. */
export function trueParties(body: BlockBody, { index, type, trailer }: Receipt, family: Family): Partial<Parties> {
  const transaction = readTransaction(itemAt(body.transactions, index), family)
  const parties = partiesOf(transaction, sendersIn(body, family)[index] as Hex, trailer.depositNonce)
  const isVoted = !parties.to && family.extras?.isVoted('contractAddress', { type, ...trailer })
  return isVoted ? { from: parties.from, to: parties.to } : parties
}

function placeOf({ hash, fields }: BlockHeader, index: number): Claims {
  return { blockHash: hash, blockNumber: fields.number, transactionIndex: toQuantity(index) }
}
