// Fetches what a call reads, and runs it, until a run has read nothing that was not proven. Only that run counts.
import { type Assured, derive, deriveByJob } from '../../quorum/assured.ts'
import type { Outcome } from '../../quorum/outcome.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { defineJob, LARGE_JOB } from '../../runtime/jobs.ts'
import type { Job } from '../../runtime/platform.ts'
import { waitAtMost } from '../../runtime/request.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { EvmRules } from '../../verify/families/evm-rules.ts'
import { noProof, type StateQuery } from '../state.ts'
import type { Hint } from './hints.ts'
import { addReads, countSlots, type EvmInput, type EvmOutput, noReads, type Reads, readsOf } from './messages.ts'
import { ProvenReads, type ProvenReadsDeps } from './proven-reads.ts'
import type { LocalCall } from './read-call.ts'

/** What one call reads, with its guesses. A multicall over 300 tokens behind proxies stays within both. */
const MAX_ACCOUNTS = 1024
const MAX_SLOTS = 8192
/** More than these at once give way to other clients' calls. */
const FEW_PROOFS = 16

/** The EVM is loaded only by the thread that runs a call. */
const evmJob: Job<EvmInput, EvmOutput> = defineJob('evm', 'evm', async (input: EvmInput) =>
  (await import('./engine/execute.ts')).execute(input),
)

export type FallbackReason =
  'configured' | 'unknownRules' | 'noProof' | 'unsupported' | 'tooHeavy' | 'timeout' | 'internal'

/** Why a call is not answered here. The reason is a label in the metrics. */
export interface Fallback {
  readonly reason: FallbackReason
  readonly detail: string
}

export type RunDeps = ProvenReadsDeps & { readonly upstreams: UpstreamSet }

interface Run {
  readonly call: LocalCall
  /** As the client gave them, for asking for a hint. */
  readonly params: readonly unknown[]
  readonly rules: EvmRules
  /** What it read at another block. */
  readonly lastReads: Reads | undefined
}

export async function runCall(
  deps: RunDeps,
  { call, params, rules, lastReads }: Run,
  query: Omit<StateQuery, 'address'>,
): Promise<{ outcome: Assured<Outcome<string>>; reads: Reads } | Fallback> {
  const { upstreams, hints } = deps
  const { header, request, needsProof } = query
  const proof = { topic: 'proof', method: 'eth_getProof', block: header.number } as const
  if (!needsProof && upstreams.all.every((upstream: Upstream) => upstream.isUnlikelyFor(proof))) throw noProof(header)
  const proven = new ProvenReads(deps, query)
  const endsAt = Date.now() + request.signal.remainingMs
  const everRead = noReads()
  let cpuMs = upstreams.timeouts.evm
  let hinted: Promise<Hint | undefined> | undefined
  for (let wanted = lastReads ?? firstReads(call); ; ) {
    // The hint comes with the first proofs, and is waited for only if those are not enough.
    const proofs = proven.countUncached(wanted)
    if (!needsProof && proofs > proofsAllowed(upstreams))
      return { reason: 'tooHeavy', detail: "it needs more proofs than the upstreams' rate limits leave room for" }
    if (wanted !== lastReads && proofs > 0) hinted ??= hints.reads(params, header, request)
    await proven.add(wanted, proofs > FEW_PROOFS)
    const input = { call, rules, header: header.fields, cpuMs, endsAt }
    const job = deriveByJob(proven.known, evmJob, (state) => [{ ...input, state }, LARGE_JOB, endsAt - Date.now()])
    const ran = await waitAtMost(job, Number.POSITIVE_INFINITY, request)
    if (!ran) return { reason: 'timeout', detail: 'the EVM is busy' }
    const output: EvmOutput = ran.value
    if (!output.stop) {
      void hinted?.then((hint) => hint?.compare(output.reads))
      return { outcome: derive(ran, () => output.outcome), reads: output.reads }
    }
    if (output.stop !== 'missingState') return { reason: output.stop, detail: output.detail }
    cpuMs -= output.cpuMs
    addReads(everRead, output.reads)
    if (cpuMs <= 0) return { reason: 'tooHeavy', detail: 'it runs for too long' }
    if (everRead.accounts.size > MAX_ACCOUNTS || countSlots(everRead) > MAX_SLOTS)
      return { reason: 'tooHeavy', detail: 'it reads too much state' }
    wanted = output.reads
    // A false hint must not make the call too heavy.
    const hint = await hinted
    if (hint && proven.countUncached(wanted) + hint.reads.accounts.size <= proofsAllowed(upstreams))
      addReads(wanted, hint.reads)
  }
}

function firstReads({ transaction: { from, to } }: LocalCall): Reads {
  const reads = noReads()
  readsOf(reads, from)
  if (to) readsOf(reads, to).needsCode = true
  return reads
}

/** As many as the known rate limits let through in the time that the EVM has. */
function proofsAllowed({ all, timeouts }: UpstreamSet): number {
  return Math.max(FEW_PROOFS, (all.reduce((sum, { client }) => sum + client.rate, 0) * timeouts.evm) / 1000)
}
