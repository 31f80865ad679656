// Providers prune state within minutes, and forget orphans. An evidence file keeps what was verified at the time.
import type { SignedClaim } from '../../attest/check-answer.ts'
import type { BlockLists, VerifiedData } from '../../attest/refute.ts'
import type { Evidence } from '../../evidence/format.ts'
import { readTruth } from '../../evidence/truth.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { isFault } from '../../upstream/failure.ts'
import { type Account, verifyAccount } from '../../verify/account.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { FAMILY_NAMES, rulesFor } from '../../verify/families/index.ts'
import { verifyHeader } from '../../verify/header.ts'

/** What the file holds of the claim's block, verified again. The rest, and whatever fails, comes from `live`. */
export function dataFromEvidence(evidence: Evidence, { block }: SignedClaim, live: VerifiedData): VerifiedData {
  const { chain, truth, calls } = evidence
  if (evidence.block.hash !== block.hash || !FAMILY_NAMES.includes(chain.family)) return live
  const rules = rulesFor(chain.id, chain)
  const orLive = async <T>(
    read: (header: BlockHeader) => Promise<T | false | undefined>,
    fetch: () => Promise<T>,
  ): Promise<T> => {
    try {
      const header = verifyHeader(evidence.header, rules.family)
      return (header.encoded && header.hash === block.hash && (await read(header))) || fetch()
    } catch (error) {
      if (isFault(error)) return fetch()
      throw error
    }
  }
  const listsIn = async (header: BlockHeader): Promise<BlockLists | undefined> => {
    const { body, receipts } = readTruth(truth, header, rules.family)
    return body && receipts && { transactions: body.transactions, receipts }
  }
  // A reply that misstates a value may come with the proof of the true one.
  const proof = truth.proof ?? calls.flatMap(({ reply }) => ('result' in reply ? [reply.result] : []))[0]
  return {
    canonical: live.canonical,
    headers: (from: number): Promise<readonly BlockHeader[]> =>
      orLive<readonly BlockHeader[]>(
        async (header) => from === header.number && [header],
        () => live.headers(from),
      ),
    lists: (wanted: BlockHeader): Promise<BlockLists> =>
      orLive(
        async (header) => wanted.hash === header.hash && listsIn(header),
        () => live.lists(wanted),
      ),
    account: (address: Hex, slots: readonly Hex[]): Promise<Account> =>
      orLive(
        async (header) => (await verifyAccount(header, address, slots, proof, rules, async () => {})).value,
        () => live.account(address, slots),
      ),
  }
}
