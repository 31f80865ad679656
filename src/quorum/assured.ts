// Values with the label that they have earned. `Proven` comes from `verify/proven.ts`, and the others from here.
import type { ChainConfig } from '../config/config.ts'
import { runJob } from '../runtime/jobs.ts'
import type { Job } from '../runtime/platform.ts'
import type { Basis, TrustedHeader } from '../verify/block-header.ts'
import type { Claimed } from '../verify/claims.ts'
import type { Proven } from '../verify/proven.ts'
import type { HedgedRequest } from './hedged-request.ts'
import { Refusal } from './refusal.ts'
import type { FromUpstream } from './voters.ts'

/** Strongest first. */
export const ASSURANCES = ['proven', 'agreed', 'estimated', 'unverified'] as const
export type Assurance = (typeof ASSURANCES)[number]

/** Not exported, so that a label can only be had from the functions below. */
class Labelled<T, A extends Assurance> {
  /** The block that it is about, if any. */
  readonly block: TrustedHeader | undefined
  /** Set if it is also about other blocks, which only a quorum vouches for. */
  readonly maxBasis: 'quorum' | undefined
  readonly #assurance: A
  readonly #value: T

  constructor(assurance: A, block: TrustedHeader | undefined, value: T, maxBasis?: 'quorum') {
    this.maxBasis = maxBasis
    this.#assurance = assurance
    this.block = block
    this.#value = value
  }

  get assurance(): A {
    return this.#assurance
  }

  get value(): T {
    return this.#value
  }
}

/** A quorum of operators said it. */
export type Agreed<T> = Labelled<T, 'agreed'>
/** It lies among the differing numbers of at least a quorum. */
export type Estimated<T> = Labelled<T, 'estimated'>
/** A value with any label. Only these can be served. */
export type Assured<T> = Proven<T> | Labelled<T, Assurance>

export function weakest(levels: readonly unknown[]): Assurance | undefined {
  return ASSURANCES.findLast((level) => levels.includes(level))
}

/** For the strategies in `quorum/`, once they have counted. Throws the refusal unless the backers are a quorum. */
export function backedBy<T, A extends 'agreed' | 'estimated'>(
  hedged: Pick<HedgedRequest<unknown>, 'upstreams' | 'query' | 'refusal'>,
  backers: readonly FromUpstream[],
  assurance: A,
  value: T,
): Labelled<T, A> {
  if (!hedged.upstreams.isQuorum(backers)) throw hedged.refusal()
  for (const step of hedged.query.steps ?? []) step.role = 'vote'
  return new Labelled(assurance, hedged.query.header, value)
}

/** For what a header cannot prove, though a quorum stands behind the header itself. */
export function agreedHeader(header: TrustedHeader): Agreed<TrustedHeader> {
  return new Labelled('agreed', header, header)
}

/** Only for the methods that the configuration lists as unverified. */
export function unverified<T>(claim: Claimed<T>): Assured<T> {
  return new Labelled('unverified', undefined, claim.unchecked)
}

/** What follows from a value has its label. `compute` must use nothing else that an upstream said. */
export function derive<T, U>(source: Assured<T>, compute: (value: T) => U): Assured<U> {
  return new Labelled(source.assurance, source.block, compute(source.value), source.maxBasis)
}

/** The same, where a job computes it. `inputOf` gives the job's input, and the bytes that it works through. */
export async function deriveByJob<T, Input, Output>(
  source: Assured<T>,
  job: Job<Input, Output>,
  inputOf: (value: T) => [input: NoInfer<Input>, size: number, timeMs?: number],
): Promise<Assured<Output>> {
  const [input, size, timeMs] = inputOf(source.value)
  return new Labelled(source.assurance, source.block, await runJob(job, input, { size, timeMs }), source.maxBasis)
}

/** The values together, with the weakest of their labels, and the block of the first. */
export function combine<const T extends readonly unknown[]>(
  parts: { readonly [I in keyof T]: Assured<T[I]> },
): Assured<T> {
  const assurance = weakest(parts.map((part) => part.assurance)) ?? 'unverified'
  const maxBasis = parts.find((part) => part.maxBasis)?.maxBasis
  return new Labelled(assurance, parts[0]?.block, parts.map(({ value }) => value) as unknown as T, maxBasis)
}

/** For a value that is about more blocks than its own. `bases` are theirs. */
export function restingOn<T>(source: Assured<T>, bases: readonly (Basis | undefined)[]): Assured<T> {
  return bases.includes('quorum') ? new Labelled(source.assurance, source.block, source.value, 'quorum') : source
}

/** Throws the refusal if a label is below `minAssurance`. Estimates are no chain data, so it does not apply to them. */
export function checkAssurance(assurance: Assurance | undefined, minimum: ChainConfig['minAssurance']): void {
  if (!minimum || (assurance !== 'unverified' && (assurance !== 'agreed' || minimum === 'agreed'))) return
  throw new Refusal('belowMinAssurance', `it would be only ${assurance}, and minAssurance is ${minimum}`)
}
