// Every way to make an `Answer`. Each takes its label from the value that it serializes, so no handler writes one.

import type { CanonicalChain } from '../consensus/canonical-chain.ts'
import type { WrittenLogs } from '../execution/logs/log-json.ts'
import { type Assurance, type Assured, weakest } from '../quorum/assured.ts'
import type { Outcome } from '../quorum/outcome.ts'
import { asJsonText, type Json, type JsonChunks, type JsonText, stringifyJson, textOf } from '../runtime/json.ts'
import type { Basis, TrustedHeader } from '../verify/block-header.ts'
import { executionError } from './errors.ts'

export type About = { readonly block: TrustedHeader | undefined; readonly maxBasis?: 'quorum' | undefined }
type Label = Pick<Assured<unknown>, 'assurance' | 'block' | 'maxBasis'>

/** A method's result. Only the type is exported, so no other file can make one. */
class Answer {
  /** The block that it is about, if any. */
  readonly block: TrustedHeader | undefined
  readonly maxBasis: 'quorum' | undefined
  readonly #assurance: Assurance
  readonly #json: JsonChunks

  constructor(json: JsonChunks, { assurance, block, maxBasis }: Label, others: readonly Label[] = []) {
    this.#assurance = others.reduce((lowest, other) => weakest([lowest, other.assurance]) as Assurance, assurance)
    this.block = block
    this.maxBasis = maxBasis
    this.#json = json
  }

  get assurance(): Assurance {
    return this.#assurance
  }

  get json(): JsonChunks {
    return this.#json
  }

  get text(): string {
    return this.#json.map(textOf).join('')
  }
}

export type { Answer }

/** It is looked up at each use, since a block may be signed after an answer about it was cached. */
export function basisOf({ block, maxBasis }: About, canonical: CanonicalChain): Basis | undefined {
  return block && (maxBasis ?? canonical.basisOf(block))
}

export function answer<T extends Json>(source: Assured<T>): Answer
export function answer<T>(source: Assured<T>, toJson: (value: T) => Json): Answer
export function answer<T>(source: Assured<T>, toJson?: (value: T) => Json): Answer {
  return new Answer([stringifyJson(toJson ? toJson(source.value) : source.value)], source)
}

/** For what a job has written. */
export function writtenAnswer(source: Assured<{ readonly json: JsonText }>): Answer {
  return new Answer([source.value.json], source)
}

export function logsAnswer(source: Assured<readonly WrittenLogs[]>): Answer {
  const blocks = source.value.filter(({ length }) => length > 0)
  return new Answer(['[', ...blocks.flatMap(({ json }, index) => (index > 0 ? [',', json] : [json])), ']'], source)
}

/** For an outcome whose value is JSON text. An error that the upstreams gave is thrown, with the same label. */
export function outcomeAnswer(source: Assured<Outcome<string>>): Answer {
  const outcome = source.value
  if ('error' in outcome) throw executionError(outcome.error, source)
  return new Answer([outcome.value], source)
}

/** For what verirpc knows or computes by itself, such as its version or a filter's id. Never for chain data. */
export function localAnswer(value: string | boolean | readonly []): Answer {
  return new Answer([JSON.stringify(value)], { assurance: 'proven', block: undefined })
}

/** Adds the list of transactions to a block that was written without it. */
export function withTransactions(block: Answer, list: Answer): Answer {
  return new Answer([`${block.text.slice(0, -1)},"transactions":`, ...list.json, '}'], block, [list])
}

/** A list of answers. `completeness` is how far it is known that none is missing. */
export function joinAnswers(items: readonly Answer[], completeness: Assured<unknown>): Answer {
  return new Answer([`[${items.map(({ text }) => text)}]`], completeness, items)
}

/** The same answer with its long text as bytes, which can be sent any number of times without being encoded again. */
export function encodeAnswer(original: Answer): Answer {
  return new Answer(
    original.json.map((chunk) => (typeof chunk === 'string' ? asJsonText(chunk) : chunk)),
    original,
  )
}
