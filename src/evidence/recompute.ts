import { isFault } from '../upstream/failure.ts'
import type { ChainRules } from '../verify/families/family.ts'
import { FAMILY_NAMES, rulesFor } from '../verify/families/index.ts'
import { verifyHeader } from '../verify/header.ts'
import { checkReplies } from './check-replies.ts'
import type { CheckInput } from './checks/input.ts'
import { describeDissent, namesBlock } from './dissent.ts'
import { type Evidence, NotShown } from './format.ts'
import { readTruth } from './truth.ts'

/** Checks an evidence file offline, and returns its `difference`. Throws `NotShown` unless it shows what it claims. */
export async function recompute(evidence: Evidence): Promise<string | null> {
  const { kind, check, vote, upstream, operator, calls } = evidence
  const input = await orNotShown('the header', () => inputOf(evidence))
  if (kind === 'dissent') {
    if (!vote || check !== 'outvoted') throw new NotShown('a dissent has a vote, and its check is "outvoted"')
    if (!namesBlock(input)) throw new NotShown('the request does not name this block')
    return describeDissent({ upstream, operator, calls }, vote)
  }
  if (vote) throw new NotShown('a contradiction has no vote')
  const truth = await orNotShown('the truth', () => readTruth(evidence.truth, input.header, input.rules.family))
  const { contradictions, inconclusive } = await orNotShown('the reply', () => checkReplies({ ...input, truth }))
  const found = contradictions.find((each) => each.check === check)
  if (found) return found.difference ?? null
  const [other] = contradictions
  if (other) throw new NotShown(`the reply fails the ${other.check} check, and not the ${check} check`)
  throw new NotShown(inconclusive ? 'the reply cannot be held to this header' : `the reply passes the ${check} check`)
}

/** What a reader must take on trust in this file, beyond the caveats that hold for every evidence file. */
export function caveatsOn({ kind, check, chain, header, truth, redacted, block, calls }: Evidence): string[] {
  const { family } = rulesFor(chain.id, chain)
  const usual = rulesFor(chain.id).family.name
  const isByNumber = !namesBlock({ header: verifyHeader(header, family), isFinal: false, calls })
  const isRootCheck = kind === 'contradiction' && ['receiptsRoot', 'transactionsRoot'].includes(check)
  const caveats = [
    kind === 'dissent' &&
      'A dissent rests on a vote. No header proves the majority right, and its replies are here only as hashes.',
    family.name !== usual &&
      `It was checked as a ${family.name} chain, and verirpc takes chain ${chain.id} for ${usual}. Under the wrong family an honest reply can fail.`,
    family.coverageOf(block.number) === 'nothing' &&
      "This chain's block hashes cannot be recomputed, so the header was not checked against its hash.",
    isRootCheck &&
      !truth.receipts &&
      !truth.transactions &&
      `No reply that passes is included. If this chain does not follow the ${family.name} rules, honest replies fail too.`,
    isByNumber &&
      block.finalized &&
      'The request does not name the block by its hash. That the block was already final is the word of whoever made this file.',
    check === 'signedChain' &&
      'That consensus signed the header is the word of whoever made this file. Compare its hash with a source that you trust.',
    truth.votedTransactions && "The block's list of transactions rests on a vote, since its header does not prove it.",
    redacted && 'A URL or key in the calls was blanked out.',
  ]
  return caveats.filter((text) => typeof text === 'string')
}

function inputOf({ chain, block, check, header: fields, calls }: Evidence): Omit<CheckInput, 'truth'> {
  if (!FAMILY_NAMES.includes(chain.family)) throw new NotShown('chain.family is not one that verirpc knows')
  // A file names the family that it was checked by, and is held to that: there is no quorum here to show a fork.
  const rules: ChainRules = { ...rulesFor(chain.id, chain), certainty: 'strict' }
  const header = verifyHeader(fields, rules.family)
  if (header.hash !== block.hash || header.number !== block.number)
    throw new NotShown('the header is not that of the block named')
  // A field that is not hashed could say anything.
  const unhashed = Object.keys(fields).find((key) => key !== 'hash' && !Object.hasOwn(header.fields, key))
  if (unhashed) throw new NotShown(`the header has a field that its hash does not cover: ${unhashed}`)
  return { rules, header, isFinal: block.finalized, isSigned: check === 'signedChain', calls }
}

/** Anyone can write a header that commits to bytes which are not RLP, so any error here is the file's. */
async function orNotShown<T>(what: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read()
  } catch (error) {
    if (error instanceof NotShown) throw error
    const problem = isFault(error) ? error.message.replace(/^sent /, 'is ') : 'cannot be read'
    throw new NotShown(`${what} in the file ${problem}`)
  }
}
