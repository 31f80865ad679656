import { voteOnFields } from '../quorum/field-vote.ts'
import { agreedAmong } from '../quorum/gather.ts'
import type { HedgedRequest } from '../quorum/hedged-request.ts'
import { type VoteResult, vote } from '../quorum/vote.ts'
import type { HeaderFields } from '../verify/block-header.ts'
import { isEssentialInBlock } from '../verify/essential-keys.ts'
import { formOf, type ReportedHeader, unhashedHeader } from '../verify/header.ts'

/** Null stands for no such block. */
export type HeaderReply = ReportedHeader | null
export type HeaderVote = Omit<VoteResult<HeaderReply>, 'backing'>

/** Votes on which block it is. Where no hash ties the other fields to it and nodes differ in them, then on each. */
export async function voteOnHeader(hedged: HedgedRequest<HeaderReply>): Promise<HeaderVote> {
  const voted = await vote(hedged, blockOf)
  const first = voted.winner.value
  if (!first || voted.backing.value.every((each) => each?.identity === first.identity)) return voted
  const isSameBlock = (header: HeaderReply): boolean => blockOf(header) === blockOf(first)
  const fields = await voteOnFields(hedged, isEssentialInBlock, (each) =>
    isSameBlock(each) ? each?.fields : undefined,
  )
  const header = unhashedHeader(first.hash, fields.value as HeaderFields, formOf(first))
  const backers = hedged.results.filter(({ value }) => isSameBlock(value))
  return {
    winner: agreedAmong(hedged, backers, () => header),
    operators: voted.operators,
    dissent: hedged.results.filter(({ value }) => value?.identity !== header.identity),
  }
}

function blockOf(header: HeaderReply): string {
  return String(header && [header.hash, header.parentHash, header.number, header.timestamp, !!header.encoded])
}
