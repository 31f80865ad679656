// Every way to make an `Answer`. Each takes its label from the value that it serializes, so no handler writes one.
import { type Assurance, type Assured, weakest } from '../quorum/assured.ts'
import type { Outcome } from '../quorum/outcome.ts'
import { type Json, stringifyJson } from '../runtime/json.ts'
import { platform } from '../runtime/platform.ts'
import { TakeOnce } from '../runtime/take-once.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { executionError } from './errors.ts'

/** Bytes where it is cached for many replies, and a `TakeOnce` where it is long and for this reply alone. */
export type JsonText = string | Uint8Array | TakeOnce<string>

type Label = Pick<Assured<unknown>, 'assurance' | 'block'>

/** A method's result. Only the type is exported, so no other file can make one. */
class Answer {
  /** The block that it is about, if any. */
  readonly block: TrustedHeader | undefined
  readonly #assurance: Assurance
  readonly #json: JsonText

  constructor(json: JsonText, { assurance, block }: Label, others: readonly Label[] = []) {
    this.#assurance = others.reduce((lowest, other) => weakest([lowest, other.assurance]) as Assurance, assurance)
    this.block = block
    this.#json = json
  }

  get assurance(): Assurance {
    return this.#assurance
  }

  get json(): JsonText {
    return this.#json
  }

  get text(): string {
    const json = this.#json
    return typeof json === 'string' ? json : json instanceof TakeOnce ? json.peek() : new TextDecoder().decode(json)
  }
}

export type { Answer }

/** Characters of JSON: about a millisecond of work. */
const STEP_SIZE = 100_000

export function answer<T extends Json>(source: Assured<T>): Answer
export function answer<T>(source: Assured<T>, toJson: (value: T) => Json): Answer
export function answer<T>(source: Assured<T>, toJson?: (value: T) => Json): Answer {
  return new Answer(stringifyJson(toJson ? toJson(source.value) : source.value), source)
}

/** The items are made and written one by one, so that a long list neither holds the thread nor fills the heap. */
export async function listAnswer<T>(source: Assured<Iterable<T>>, toJson: (item: T) => Json): Promise<Answer> {
  let json = '['
  let pauseAt = STEP_SIZE
  for (const item of source.value) {
    json += (json.length > 1 ? ',' : '') + stringifyJson(toJson(item))
    if (json.length < pauseAt) continue
    // Lets other requests run.
    await platform.schedule('finish')
    pauseAt = json.length + STEP_SIZE
  }
  return new Answer(new TakeOnce(`${json}]`), source)
}

/** For an outcome whose value is JSON text. An error that the upstreams gave is thrown, with the same label. */
export function outcomeAnswer(source: Assured<Outcome<string>>): Answer {
  const outcome = source.value
  if ('error' in outcome) throw executionError(outcome.error, source)
  return new Answer(outcome.value, source)
}

/** For what verirpc knows or computes by itself, such as its version or a filter's id. Never for chain data. */
export function localAnswer(value: string | boolean | readonly []): Answer {
  return new Answer(JSON.stringify(value), { assurance: 'proven', block: undefined })
}

/** Adds the list of transactions to a block that was written without it. */
export function withTransactions(block: Answer, list: Answer): Answer {
  return new Answer(new TakeOnce(`${block.text.slice(0, -1)},"transactions":${takeText(list)}}`), block, [list])
}

/** A list of answers. `completeness` is how far it is known that none is missing. */
export function joinAnswers(items: readonly Answer[], completeness: Assured<unknown>): Answer {
  return new Answer(`[${items.map(({ text }) => text)}]`, completeness, items)
}

/** The same answer as bytes, which can be sent any number of times without being encoded again. */
export function encodeAnswer(original: Answer): Answer {
  return new Answer(new TextEncoder().encode(takeText(original)), original)
}

function takeText(original: Answer): string {
  return original.json instanceof TakeOnce ? original.json.take() : original.text
}
