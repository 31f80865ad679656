// Reading an upstream's JSON. Honest nodes leave fields out, but a field that is present must be true.
import type { Hex } from '../runtime/bytes.ts'
import { Malformed, Missing } from './errors.ts'

/** One upstream's word. It cannot be served, and every place that reads it says `.unchecked`. */
export class Claimed<T = unknown> {
  /** What came beside it, if the upstream is a verirpc that signs. Only evidence keeps it. */
  readonly attestation: unknown
  readonly #value: T

  constructor(value: T, attestation?: unknown) {
    this.attestation = attestation
    this.#value = value
  }

  get unchecked(): T {
    return this.#value
  }
}

/** A JSON object whose fields have not been read yet. */
export type Claims = Readonly<Record<string, unknown>>

export function isAbsent(claim: unknown): claim is null | undefined {
  return claim === null || claim === undefined
}

export function isRecord(json: unknown): json is Claims {
  return typeof json === 'object' && json !== null && !Array.isArray(json)
}

export function asRecord(json: unknown, field?: string): Claims {
  if (!isRecord(json)) throw new Malformed('an object', field)
  return json
}

export function asList(json: unknown, field?: string): readonly unknown[] {
  if (!Array.isArray(json)) throw new Malformed('a list', field)
  return json
}

/** A height, index or chain id: a quantity small enough to be a JavaScript number. */
export function asCount(json: unknown, field?: string): number {
  const count = numberIn(json)
  if (!Number.isSafeInteger(count) || count < 0) throw new Malformed('a quantity', field)
  return count
}

/** Some nodes give null for a block or state that they lack. */
export function asPresent(json: unknown): unknown {
  if (isAbsent(json)) throw new Missing()
  return json
}

/** A list that the header says is not empty. */
export function asFilledList(json: unknown, field?: string): readonly unknown[] {
  if (isAbsent(json) || asList(json, field).length === 0) throw new Missing({ isEmptyList: !isAbsent(json) })
  return asList(json, field)
}

/** Whether the claim is present, and another value than the true one. */
export function deniesHex(claim: unknown, truth: Hex | null): boolean {
  return !isAbsent(claim) && claim !== truth && (typeof claim !== 'string' || claim.toLowerCase() !== truth)
}

export function deniesNumber(claim: unknown, truth: number): boolean {
  return !isAbsent(claim) && numberIn(claim) !== truth
}

/** Keeps a claimed hash or address for a later check, at a bounded size. */
export function remember(claim: unknown): string | undefined {
  if (isAbsent(claim)) return undefined
  return typeof claim === 'string' && claim.length <= 66 ? claim : 'malformed'
}

function numberIn(json: unknown): number {
  if (typeof json === 'number') return json
  return typeof json === 'string' && json[0] === '0' && json[1] === 'x' ? Number(json) : Number.NaN
}
