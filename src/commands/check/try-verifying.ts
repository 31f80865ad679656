// Puts an upstream's replies through the proxy's own methods, so that the check cannot differ from what is served.

import type { Answer } from '../../rpc/answer.ts'
import { toQuantity } from '../../runtime/bytes.ts'
import { asList, asRecord } from '../../verify/claims.ts'
import { type Candidate, valueIn } from './candidate.ts'
import { NOBODY } from './measure.ts'
import type { Verification } from './report.ts'

/** An empty block verifies without a fetch, so one with transactions is looked for this far down. */
const BLOCKS_SEARCHED = 8
export const CONTRADICTS_CHECKPOINT = 'contradicts the checkpoint. If the checkpoint is right, replace it'

export async function tryVerifying(candidate: Candidate, height: number): Promise<Verification> {
  const { number, transactions } = await recentBlock(candidate, height)
  const id = toQuantity(number)
  candidate.chain.start()
  // First, since some nodes prove state only at their very tip.
  const proofs = !((await candidate.serve('eth_getProof', NOBODY, [], 'latest')) instanceof Error)
  const body = served(await candidate.serve('eth_getBlockByNumber', id, true))
  const receipts = body instanceof Error ? body : served(await candidate.serve('eth_getBlockReceipts', id))
  if (candidate.chain.config.checkpoint && candidate.chain.consensus.canonical.haltReason)
    return { proofs: null, receipts: null, block: null, problem: CONTRADICTS_CHECKPOINT }
  const lie = candidate.upstream.status(undefined).lastFailedCheck
  const lied = lie && `failed the ${lie.check} check. If no other upstream does, replace it`
  if (body instanceof Error || receipts instanceof Error) {
    const problem = lied ?? `gave no block ${number} that verifies: ${(receipts as Error).message}`
    return { proofs, receipts: null, block: { number, transactions, assurance: null }, problem }
  }
  const hasBlockReceipts =
    'value' in (await candidate.probe(asList, 'eth_getBlockReceipts', JSON.parse(body.text).hash))
  const assurance = body.assurance === 'proven' ? receipts.assurance : body.assurance
  return {
    proofs,
    receipts: hasBlockReceipts ? 'perBlock' : 'oneByOne',
    block: { number, transactions, assurance },
    problem: lied,
  }
}

function served(reply: Answer | Error): Answer | Error {
  return reply instanceof Error || reply.text !== 'null' ? reply : new Error('its tip has fallen below that block')
}

async function recentBlock(candidate: Candidate, height: number): Promise<{ number: number; transactions: number }> {
  const count = (reply: unknown): number => asList(asRecord(reply).transactions).length
  for (let number = height; number > Math.max(0, height - BLOCKS_SEARCHED); number--) {
    const transactions = valueIn(await candidate.probe(count, 'eth_getBlockByNumber', toQuantity(number), false))
    if (transactions) return { number, transactions }
    // A balancer may send the call to a node that lacks the newest block. A failure further down ends the search.
    if (transactions === null && number < height) break
  }
  return { number: height, transactions: 0 }
}
