import { isDeepStrictEqual } from 'node:util'
import { type Contradiction, callsTo, receiptsIn, resultOf } from '../../evidence/case.ts'
import { describeDissent, findDissent, namesBlock, type Voice, voicesOf } from '../../evidence/dissent.ts'
import { examine } from '../../evidence/examine.ts'
import type { Vote } from '../../evidence/format.ts'
import { gatherTruth } from '../../evidence/gather-truth.ts'
import type { Secrets } from '../../evidence/secrets.ts'
import type { Truth } from '../../evidence/truth.ts'
import { isEssentialInBlock } from '../../execution/voted-blocks.ts'
import type { NodeClient } from '../../node/host.ts'
import { withDeadline } from '../../runtime/request.ts'
import { asFault, isFault } from '../../upstream/failure.ts'
import type { Exchange } from '../../upstream/send.ts'
import type { IsEssential, Upstream } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { Claimed, isAbsent } from '../../verify/claims.ts'
import { proveBody, proveReceipts } from '../../verify/proven.ts'
import { type AuditedReply, PARTS, type Replies } from './interview.ts'

export interface Wrong extends Contradiction {
  readonly calls: readonly Exchange[]
  readonly vote?: Vote
}

export interface AuditResult {
  readonly wrongs: readonly Wrong[]
  /** The first reply that could not be checked, and why. */
  readonly gap: string | undefined
}

const METHODS: Readonly<Record<AuditedReply, string>> = {
  block: 'eth_getBlockByNumber',
  receipts: 'eth_getBlockReceipts',
  logs: 'eth_getLogs',
}

/** Holds every upstream's replies about one block to its header, and where that proves too little, to each other. */
export class Judge {
  readonly #chain: NodeClient
  readonly #secrets: Secrets
  readonly #block: { header: TrustedHeader; isFinal: boolean }
  readonly #replies: ReadonlyMap<Upstream, Replies>
  readonly #voices = new Map<AuditedReply, Voice[]>()

  constructor(
    chain: NodeClient,
    secrets: Secrets,
    block: { header: TrustedHeader; isFinal: boolean },
    replies: ReadonlyMap<Upstream, Replies>,
  ) {
    this.#chain = chain
    this.#secrets = secrets
    this.#block = block
    this.#replies = replies
  }

  /** From the replies at hand where one verifies, so that nothing is fetched twice. */
  async findTruth(signal: AbortSignal): Promise<Truth> {
    const { header } = this.#block
    const { rules, timeouts } = this.#chain.upstreams
    const { proven } = this.#chain.execution.blocks
    const [blocks, receipts] = [[...this.#heard('block').values()], [...this.#heard('receipts').values()]]
    const isProvable = this.#chain.execution.blocks.proven.isProvable(header)
    const keepBody = ([call]: readonly Exchange[]): void =>
      proven.keep(proveBody(header, new Claimed(resultOf(call as Exchange)), rules), { topic: 'body' })
    const keepReceipts = (calls: readonly Exchange[]): void =>
      proven.keep(proveReceipts(header, new Claimed(receiptsIn(calls)), rules.family), { topic: 'receipts' })
    const hasBody = isProvable && anyPasses(blocks, keepBody)
    if (isProvable) anyPasses(receipts, keepReceipts)
    const calls = [...blocks, ...receipts].flat().filter((call) => !isAbsent(resultOf(call)))
    // What no upstream gave a moment ago is not worth a long wait.
    const patience = hasBody || !isProvable ? timeouts.request : timeouts.optionalStep
    return withDeadline(patience, (request) => gatherTruth(this.#chain, { header, calls }, request), signal)
  }

  async judge(upstream: Upstream, truth: Truth): Promise<AuditResult> {
    const replies = this.#replies.get(upstream) as Replies
    const wrongs: Wrong[] = []
    let gap: string | undefined
    for (const part of PARTS) {
      const own = replies[part]
      if (isFault(own)) {
        gap ??= `${part}: ${own.message}`
        continue
      }
      // An empty list of logs is a lie only from a node that has the receipts.
      const isEmpty = part === 'logs' && isDeepStrictEqual(resultOf(own[0] as Exchange), [])
      const calls = isEmpty && !isFault(replies.receipts) ? [...own, ...replies.receipts] : own
      const { contradictions, doubt } = await examine({
        ...this.#block,
        rules: this.#chain.upstreams.rules,
        calls,
        truth,
      })
      const found = contradictions.filter(({ check }) => !isEmpty || check === 'missingLog')
      wrongs.push(...found.slice(0, 1).map((each) => ({ ...each, calls })))
      if (found.length > 0) continue
      const problem = doubt?.message ?? this.#vote(upstream, part, own, wrongs)
      if (problem) gap ??= `${part}: ${problem}`
    }
    return { wrongs, gap }
  }

  /** For what the header does not prove. Returns why it could not be checked, if it could not. */
  #vote(upstream: Upstream, part: AuditedReply, calls: readonly Exchange[], wrongs: Wrong[]): string | undefined {
    const { upstreams } = this.#chain
    const { rules } = upstreams
    const { extras } = rules.family
    const isProvable = this.#chain.execution.blocks.proven.isProvable(this.#block.header)
    const hasExtras = part !== 'logs' && extras?.replies.includes(part === 'block' ? 'transactions' : part)
    if ((isProvable && !hasExtras) || calls.length === 0) return undefined
    const voices = this.#voices.get(part) ?? voicesOf(this.#heard(part), this.#secrets)
    this.#voices.set(part, voices)
    const own = voices.find((voice) => voice.upstream === upstream.name) as Voice
    const sizeOf = (voice: Voice): number | undefined => {
      const result =
        part === 'receipts' ? receiptsIn(voice.calls) : resultOf(callsTo(voice.calls, METHODS[part])[0] as Exchange)
      return isAbsent(result) ? undefined : Number(!Array.isArray(result) || result.length > 0)
    }
    if ((sizeOf(own) ?? -1) < Math.max(0, ...voices.map((voice) => sizeOf(voice) ?? 0))) return 'does not have it'
    const answering = [...this.#heard(part).keys()].filter((_, index) => sizeOf(voices[index] as Voice) !== undefined)
    if (!isProvable && !upstreams.isQuorum(answering)) return 'has no quorum to be compared with'
    const essential = (isProvable ? extras?.isEssential : isEssentialInBlock) as IsEssential
    const vote = findDissent(upstream.name, {
      method: METHODS[part],
      quorum: upstreams.quorum,
      voices,
      isEssential: essential,
    })
    if (!vote) return undefined
    if (!namesBlock({ ...this.#block, calls })) return 'differs on a block that is not final'
    wrongs.push({ check: 'outvoted', difference: describeDissent(own, vote), calls, vote })
    return undefined
  }

  #heard(part: AuditedReply): Map<Upstream, readonly Exchange[]> {
    return new Map(
      [...this.#replies].flatMap(([upstream, { [part]: calls }]) =>
        isFault(calls) ? [] : [[upstream, calls] as const],
      ),
    )
  }
}

function anyPasses(
  candidates: readonly (readonly Exchange[])[],
  verify: (calls: readonly Exchange[]) => void,
): boolean {
  return candidates.some((calls) => {
    try {
      verify(calls)
      return true
    } catch (error) {
      if (!asFault(error)) throw error
      return false
    }
  })
}
