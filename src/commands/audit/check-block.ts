// Checks each upstream's replies about a block against its header, or where that proves too little, against the others.

import { isDeepStrictEqual } from 'node:util'
import { checkReplies } from '../../evidence/check-replies.ts'
import { type Contradiction, callsTo, receiptsIn, resultOf, type Truth } from '../../evidence/checks/input.ts'
import { describeDissent, findDissent, namesBlock, type Voter, voterOf } from '../../evidence/dissent.ts'
import type { FalseReply } from '../../evidence/recorder.ts'
import type { Secrets } from '../../evidence/secrets.ts'
import { gatherTruth } from '../../evidence/truth.ts'
import type { NodeClient } from '../../node/host.ts'
import { withDeadline } from '../../runtime/request.ts'
import { asFault, isFault } from '../../upstream/failure.ts'
import type { Exchange } from '../../upstream/send.ts'
import type { IsEssential, Upstream } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { Claimed, type Claims, isAbsent } from '../../verify/claims.ts'
import { isEssentialInBlock } from '../../verify/essential-keys.ts'
import type { Family } from '../../verify/families/family.ts'
import { proveBody, proveReceipts } from '../../verify/proven.ts'
import { REPLY_KINDS, type Replies, type ReplyKind } from './reply-fetcher.ts'

/** One block, and what each upstream sent about it. */
interface AuditedBlock {
  readonly header: TrustedHeader
  readonly isFinal: boolean
  readonly replies: ReadonlyMap<Upstream, Replies>
}

type AuditFault = Contradiction & Pick<FalseReply, 'calls' | 'vote'>
/** A string says why the reply could not be checked. Undefined if it passed. */
type ReplyResult = AuditFault | string | undefined

interface AuditResult {
  readonly faults: readonly AuditFault[]
  /** The first reply that could not be checked, and why. */
  readonly unchecked: string | undefined
}

const METHODS: Readonly<Record<ReplyKind, string>> = {
  block: 'eth_getBlockByNumber',
  receipts: 'eth_getBlockReceipts',
  logs: 'eth_getLogs',
}

/** The block's verified data, taken from the replies at hand where one verifies, so that nothing is fetched twice. */
export async function findTruth(chain: NodeClient, block: AuditedBlock, signal: AbortSignal): Promise<Truth> {
  const { header } = block
  const { rules, timeouts } = chain.upstreams
  const { coverage, proven } = chain.execution.blocks
  const [blocks, receipts] = [[...callsOf(block, 'block').values()], [...callsOf(block, 'receipts').values()]]
  const isProvable = coverage.isProvable(header)
  const keepBody = async ([call]: readonly Exchange[]): Promise<void> =>
    proven.keep(await proveBody(header, new Claimed(resultOf(call as Exchange)), rules), { topic: 'body' })
  const keepReceipts = async (calls: readonly Exchange[]): Promise<void> =>
    proven.keep(await proveReceipts(header, new Claimed(receiptsIn(calls)), rules), { topic: 'receipts' })
  const hasBody = isProvable && (await somePasses(blocks, keepBody))
  if (isProvable) await somePasses(receipts, keepReceipts)
  const calls = [...blocks, ...receipts].flat().filter((call) => !isAbsent(resultOf(call)))
  // A body that no upstream gave a moment ago is not worth a long wait.
  const timeout = hasBody || !isProvable ? timeouts.request : timeouts.optionalStep
  return withDeadline(timeout, (request) => gatherTruth(chain, { header, calls }, request), signal)
}

/** Returns a function that checks one upstream's replies about the block. */
export function blockChecker(
  { upstreams, execution }: NodeClient,
  secrets: Secrets,
  block: AuditedBlock,
  truth: Truth,
): (upstream: Upstream) => Promise<AuditResult> {
  const { header, isFinal } = block
  const votersByKind: Partial<Record<ReplyKind, Voter[]>> = {}

  /** Compares with the other upstreams what the header does not prove. */
  const vote = ({ name }: Upstream, kind: ReplyKind, calls: readonly Exchange[]): ReplyResult => {
    const { family } = upstreams.rules
    const { extras } = family
    const isProvable = execution.blocks.coverage.isProvable(header)
    const hasExtras = kind !== 'logs' && extras?.replies.includes(kind === 'block' ? 'transactions' : kind)
    if ((isProvable && !hasExtras) || calls.length === 0) return undefined
    votersByKind[kind] ??= [...callsOf(block, kind)].map(([each, sent]) => voterOf(each, sent, secrets))
    const voters = votersByKind[kind]
    const own = voters.find(({ upstream }) => upstream === name) as Voter
    if (contentLevel(own, kind) < Math.max(0, ...voters.map((each) => contentLevel(each, kind))))
      return 'does not have it'
    const answering = [...callsOf(block, kind).keys()].filter((_, at) => contentLevel(voters[at] as Voter, kind) >= 0)
    if (!isProvable && !upstreams.isQuorum(answering)) return 'has no quorum to be compared with'
    const isEssential = isProvable ? isOwnFieldOf(family) : isEssentialInBlock
    const dissent = findDissent(name, { method: METHODS[kind], quorum: upstreams.quorum, voters, isEssential })
    if (!dissent) return undefined
    if (!namesBlock({ header, isFinal, calls })) return 'differs on a block that is not final'
    return { check: 'outvoted', difference: describeDissent(own, dissent), calls, vote: dissent }
  }

  const check = async (upstream: Upstream, replies: Replies, kind: ReplyKind): Promise<ReplyResult> => {
    const own = replies[kind]
    if (isFault(own)) return own.message
    // An empty list of logs is a lie only from a node that has the receipts.
    const isEmpty = kind === 'logs' && isDeepStrictEqual(resultOf(own[0] as Exchange), [])
    const calls = isEmpty && !isFault(replies.receipts) ? [...own, ...replies.receipts] : own
    const result = await checkReplies({ header, isFinal, rules: upstreams.rules, calls, truth })
    const found = result.contradictions.find((each) => !isEmpty || each.check === 'missingLog')
    return found ? { ...found, calls } : (result.inconclusive?.message ?? vote(upstream, kind, own))
  }

  return async (upstream) => {
    const replies = block.replies.get(upstream)
    if (!replies) return { faults: [], unchecked: upstream.problem ?? 'has not answered' }
    const faults: AuditFault[] = []
    let unchecked: string | undefined
    for (const kind of REPLY_KINDS) {
      const outcome = await check(upstream, replies, kind)
      if (typeof outcome === 'object') faults.push(outcome)
      else if (outcome) unchecked ??= `${kind}: ${outcome}`
    }
    return { faults, unchecked }
  }
}

/** The fields that a rollup adds or does not derive. One that is left out is dialect, but a false value is a finding. */
function isOwnFieldOf({ extras, unhashedKeys }: Family): IsEssential {
  return (key: string, item: Claims): boolean => unhashedKeys.includes(key) || !!extras?.isVoted(key, item)
}

/** The calls of each upstream that gave a reply of this kind. */
function callsOf({ replies }: AuditedBlock, kind: ReplyKind): Map<Upstream, readonly Exchange[]> {
  return new Map([...replies].flatMap(([upstream, { [kind]: calls }]) => (isFault(calls) ? [] : [[upstream, calls]])))
}

/** -1 for no result, 0 for an empty list, and 1 for anything else. */
function contentLevel({ calls }: Voter, kind: ReplyKind): number {
  const result = kind === 'receipts' ? receiptsIn(calls) : resultOf(callsTo(calls, METHODS[kind])[0] as Exchange)
  return isAbsent(result) ? -1 : Number(!Array.isArray(result) || result.length > 0)
}

async function somePasses(
  replies: readonly (readonly Exchange[])[],
  verify: (calls: readonly Exchange[]) => Promise<void>,
): Promise<boolean> {
  for (const calls of replies) {
    try {
      await verify(calls)
      return true
    } catch (error) {
      if (!asFault(error)) throw error
    }
  }
  return false
}
