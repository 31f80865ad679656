import type { Answer } from '../../rpc/answer.ts'
import { toQuantity } from '../../runtime/bytes.ts'
import { asList, asRecord } from '../../verify/claims.ts'
import type { TipStatus } from './compare-tips.ts'
import type { UpstreamReport } from './report.ts'
import { EMPTY_ADDRESS, historyOf, latencyOf, logRangeOf, type UpstreamProbe, valueIn } from './upstream-probe.ts'

type VerificationReport = Pick<UpstreamReport, 'proofs' | 'receipts' | 'block' | 'problem'>

/** An empty block verifies without a fetch, so one with transactions is looked for this far down. */
const BLOCKS_SEARCHED = 8
export const CONTRADICTS_CHECKPOINT = 'contradicts the checkpoint. If the checkpoint is right, replace it'

/** Tests one upstream. The calls go one at a time, and those that can bring a finding go first. */
export async function reportOn(status: TipStatus, commonHeight: number | null): Promise<UpstreamReport> {
  const { probe, chainId, tip, lag, problem } = status
  const { name, operator } = probe.upstream
  const hash = tip && commonHeight !== null && commonHeight <= tip.number ? await hashAt(probe, commonHeight) : null
  const verification = tip && (await verifyRecentBlock(probe, tip.number))
  return {
    name,
    operator,
    reachable: chainId !== null,
    chainId,
    height: tip?.number ?? null,
    lag,
    latencyMs: tip && (await latencyOf(probe)),
    hash,
    receipts: verification?.receipts ?? null,
    proofs: verification?.proofs ?? null,
    blockHistory: tip && (await historyOf(probe, tip.number, 'blocks')),
    stateHistory: tip && (await historyOf(probe, tip.number, 'state')),
    logRange: tip && (await logRangeOf(probe, tip.number)),
    block: verification?.block ?? null,
    problem: problem ?? verification?.problem ?? null,
  }
}

async function hashAt(probe: UpstreamProbe, height: number): Promise<string | null> {
  const block = valueIn(await probe.send(asRecord, 'eth_getBlockByNumber', toQuantity(height), false))
  // The upstream's text will be printed, so it must be nothing but a hash.
  return typeof block?.hash === 'string' && /^0x[\da-f]{64}$/i.test(block.hash) ? block.hash.toLowerCase() : null
}

/** Puts an upstream's replies through the proxy's own methods, so that the check cannot differ from what is served. */
async function verifyRecentBlock(probe: UpstreamProbe, height: number): Promise<VerificationReport> {
  const { number, transactions } = await recentBlock(probe, height)
  const id = toQuantity(number)
  probe.chain.start()
  // Proofs go first, since some nodes prove state only at their very tip.
  const nonce = await probe.call('eth_getTransactionCount', EMPTY_ADDRESS, 'latest')
  const proofs = !(nonce instanceof Error) && nonce.assurance === 'proven'
  const body = nullAsError(await probe.call('eth_getBlockByNumber', id, true))
  const receipts = body instanceof Error ? body : nullAsError(await probe.call('eth_getBlockReceipts', id))
  if (probe.chain.config.checkpoint && probe.chain.consensus.canonical.haltReason)
    return { proofs: null, receipts: null, block: null, problem: CONTRADICTS_CHECKPOINT }
  const lie = probe.upstream.status(undefined).lastFailedCheck
  const failedCheck = lie && `failed the ${lie.check} check. If no other upstream does, replace it`
  if (body instanceof Error || receipts instanceof Error) {
    const problem = failedCheck ?? `gave no block ${number} that verifies: ${(receipts as Error).message}`
    return { proofs, receipts: null, block: { number, transactions, assurance: null }, problem }
  }
  const perBlock = 'value' in (await probe.send(asList, 'eth_getBlockReceipts', JSON.parse(body.text).hash))
  const block = { number, transactions, assurance: body.assurance === 'proven' ? receipts.assurance : body.assurance }
  return { proofs, receipts: perBlock ? 'perBlock' : 'oneByOne', block, problem: failedCheck }
}

function nullAsError(reply: Answer | Error): Answer | Error {
  return reply instanceof Error || reply.text !== 'null' ? reply : new Error('its tip has fallen below that block')
}

async function recentBlock(probe: UpstreamProbe, height: number): Promise<{ number: number; transactions: number }> {
  const count = (reply: unknown): number => asList(asRecord(reply).transactions).length
  for (let number = height; number > Math.max(0, height - BLOCKS_SEARCHED); number--) {
    const transactions = valueIn(await probe.send(count, 'eth_getBlockByNumber', toQuantity(number), false))
    if (transactions) return { number, transactions }
    // A balancer may send the call to a node that lacks the newest block. A failure further down ends the search.
    if (transactions === null && number < height) break
  }
  return { number: height, transactions: 0 }
}
