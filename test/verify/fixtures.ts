import { verifyBody } from '../../src/verify/body.ts'
import { Malformed, Mismatch, Missing, Unverifiable } from '../../src/verify/errors.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { verifyReceipts } from '../../src/verify/receipts.ts'
import { recoverSenders } from '../../src/verify/senders.ts'
import {
  addressOf,
  bytesOf,
  type Fork,
  hashOf,
  type MadeBlock,
  makeBlock,
  transactionTypesOf,
} from '../support/chain.ts'

// biome-ignore lint/suspicious/noExplicitAny: a test tampers with replies in ways that no type should allow
export type Json = any
export type Edit = (replies: { block: Json; receipts: Json }) => unknown

export const rules = rulesFor(1)
export const { family } = rules

/** Transaction `n` has type `n` where the fork has it, and two logs. The last one is a creation that fails. */
export function sampleBlock(fork: Fork): Promise<MadeBlock> {
  const calls = transactionTypesOf(fork).map((type) => ({
    type,
    sender: type,
    input: bytesOf(type, 68),
    logs: [0, 1].map((log) => ({ address: addressOf(type), topics: [hashOf(type)], data: bytesOf(log, 32) })),
  }))
  const transactions = [...calls, { sender: 9, to: null, failed: true }]
  return makeBlock({ chainId: 1, fork, number: 100, withdrawals: 2, transactions })
}

/** Checks the replies, after `edit` has changed a copy of them, against the true header. */
export function verified(made: MadeBlock, edit: Edit = () => {}) {
  const header = verifyHeader(made.block, family)
  const replies = structuredClone({ block: made.block, receipts: made.receipts })
  edit(replies)
  const body = verifyBody(header, replies.block, rules)
  const receipts = verifyReceipts(header, replies.receipts, rules)
  const senders = recoverSenders(body.value, family)
  return {
    values: { header, body: body.value, receipts: receipts.value, senders: senders.value },
    misstated: body.misstated ?? receipts.misstated ?? senders.misstated,
  }
}

/** How a check ends, in a form that fits a table: `Mismatch receiptsRoot`, `Malformed nonce`, `Missing`. */
export function verdictOf(check: () => unknown): string {
  try {
    check()
    return 'accepted'
  } catch (error) {
    if (error instanceof Mismatch) return `Mismatch ${error.check}`
    if (error instanceof Unverifiable) return `Unverifiable ${error.check}`
    if (error instanceof Malformed) return `Malformed ${error.field}`
    if (error instanceof Missing) return 'Missing'
    throw error
  }
}

/** An edit that sets the value at a dotted path, or removes it when none is given. */
export function set(path: string, value?: unknown): (json: Json) => void {
  return (json) => {
    const keys = path.split('.')
    const last = keys.pop() as string
    const parent = keys.reduce((node, key) => node[key], json)
    if (value !== undefined) parent[last] = value
    else if (Array.isArray(parent)) parent.splice(Number(last), 1)
    else delete parent[last]
  }
}
