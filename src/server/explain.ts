// What a reply says about itself, for a client that asks. docs/json-rpc.md describes it.
import type { ChainClient } from '../client.ts'
import type { Assurance } from '../quorum/assured.ts'
import type { About } from '../rpc/answer.ts'
import type { RequestContext, TraceStep } from '../runtime/request.ts'
import type { Basis } from '../verify/block-header.ts'

/** A wide search can take thousands. */
const MAX_STEPS = 256

export interface Labels {
  readonly assurance: Assurance | undefined
  readonly basis: Basis | undefined
  readonly block: { readonly number: number; readonly hash: string } | undefined
}

export interface Explanation extends Labels {
  readonly requestId: string | undefined
  /** The upstreams of the operators that backed the block or a descendant. An operator's own name may be an address. */
  readonly votedBy: readonly string[] | undefined
  readonly ms: number
  readonly steps: readonly Step[]
  readonly stepsLeftOut: number | undefined
}

interface Step extends Pick<TraceStep, 'upstream' | 'about' | 'role' | 'problem' | 'calls'> {
  readonly startMs: number
  readonly ms: number
}

export type Labelled = About & { readonly assurance: Assurance | undefined }

export function labelsOf(chain: ChainClient, about: Labelled): Labels {
  const { assurance, block } = about
  return { assurance, basis: chain.basisOf(about), block: block && { number: block.number, hash: block.hash } }
}

/** `start` is when the call began, as `performance.now` counts. */
export function explain(
  chain: ChainClient,
  about: Labelled,
  { id, trace = [] }: RequestContext,
  start: number,
): Explanation {
  const { headers, canonical } = chain.consensus
  const now = performance.now()
  const operators = about.block && headers.agreements.on(about.block, canonical)?.operators
  const stepOf = ({ upstream, about, role, problem, calls, startedAt, endedAt }: TraceStep): Step => ({
    upstream,
    about,
    role,
    problem: endedAt === undefined ? 'had not answered yet' : problem,
    calls,
    startMs: rounded(Math.max(0, startedAt - start)),
    ms: rounded((endedAt ?? now) - startedAt),
  })
  return {
    requestId: id,
    ...labelsOf(chain, about),
    votedBy:
      operators && chain.upstreams.all.flatMap(({ name, operator }) => (operators.includes(operator) ? name : [])),
    ms: rounded(now - start),
    steps: trace.slice(0, MAX_STEPS).map(stepOf),
    stepsLeftOut: trace.length > MAX_STEPS ? trace.length - MAX_STEPS : undefined,
  }
}

/** As a further member of a JSON-RPC message. */
export function asMember(said: Labels): string {
  return `,"verirpc":${JSON.stringify(said)}`
}

function rounded(ms: number): number {
  return Math.round(10 * ms) / 10
}
