import type { BlockNumber } from '../consensus/consensus.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { JsonLimits } from '../runtime/json.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'
import { INVALID_PARAMS, RpcError } from './errors.ts'

/** For what a client sends. */
export const JSON_LIMITS: JsonLimits = { depth: 64, values: 500_000 }

/** What is wrong with one argument, in Geth's words. */
export class BadArgument extends Error {}

/** Reads one argument into a value that needs no further check. */
export interface Param<T> {
  (json: unknown): T
  readonly isOptional?: true
}

export type Params<Args extends unknown[]> = { readonly [Index in keyof Args]: Param<Args[Index]> }

export function optional<T, Fallback>(param: Param<T>, fallback: Fallback): Param<T | Fallback> {
  return Object.assign((json: unknown): T | Fallback => (isAbsent(json) ? fallback : param(json)), {
    isOptional: true as const,
  })
}

export function asArguments(json: unknown): unknown[] {
  const given = json ?? []
  if (!Array.isArray(given)) throw new RpcError(INVALID_PARAMS, 'non-array args')
  return given
}

export function parseParams<Args extends unknown[]>(params: Params<Args>, json: unknown): Args {
  const given = asArguments(json)
  if (given.length > params.length)
    throw new RpcError(INVALID_PARAMS, `too many arguments, want at most ${params.length}`)
  return params.map((param, index) => {
    if (index >= given.length && !param.isOptional) {
      throw new RpcError(INVALID_PARAMS, `missing value for required argument ${index}`)
    }
    try {
      return param(given[index])
    } catch (error) {
      throw error instanceof BadArgument
        ? new RpcError(INVALID_PARAMS, `invalid argument ${index}: ${error.message}`)
        : error
    }
  }) as Args
}

export function flag(json: unknown): boolean {
  if (typeof json === 'boolean' || json === null) return json ?? false
  throw new BadArgument(`json: cannot unmarshal ${kindOf(json)} into Go value of type bool`)
}

/** Above 2^53 the number is not exact, which is harmless for a height or an index. */
export function uint64(json: unknown): number {
  const digits = digitsOf(json)
  if (digits === '') throw new BadArgument('hex string "0x"')
  if (digits.length > 1 && digits.startsWith('0')) throw new BadArgument('hex number with leading zero digits')
  if (digits.length > 16) throw new BadArgument('hex number > 64 bits')
  return Number.parseInt(digits, 16)
}

export function bytes(json: unknown): Hex {
  const digits = digitsOf(json)
  if (digits.length % 2 !== 0) throw new BadArgument('hex string of odd length')
  return `0x${digits.toLowerCase()}`
}

function fixedBytes(size: number, goType: string): Param<Hex> {
  return (json: unknown): Hex => {
    const hex = bytes(json)
    if (hex.length === 2 + 2 * size) return hex
    throw new BadArgument(`hex string has length ${hex.length - 2}, want ${2 * size} for ${goType}`)
  }
}

export const hash: Param<Hex> = fixedBytes(32, 'common.Hash')

export const address: Param<Hex> = fixedBytes(20, 'common.Address')

export function text(json: unknown): string {
  if (typeof json === 'string') return json
  throw new BadArgument(`json: cannot unmarshal ${kindOf(json)} into a string`)
}

export function lowerCase(json: unknown): string {
  return text(json).toLowerCase()
}

export function object(json: unknown): Claims {
  if (isRecord(json)) return json
  throw new BadArgument(`json: cannot unmarshal ${kindOf(json)} into an object`)
}

/** Geth reads an object's keys in any letter case. Of two that differ only in that, the later counts. */
export function withKeys(json: Claims, names: readonly string[]): Claims {
  const nameOf = (key: string): string => names.find((name) => name.toLowerCase() === key.toLowerCase()) ?? key
  if (Object.keys(json).every((key) => names.includes(key))) return json
  return Object.fromEntries(Object.entries(json).map(([key, value]) => [nameOf(key), value]))
}

export function list(json: unknown): unknown[] {
  if (Array.isArray(json) || json === null) return json ?? []
  throw new BadArgument(`json: cannot unmarshal ${kindOf(json)} into a list`)
}

/** An optional argument that is passed on as it came, for the upstreams to judge. */
export const extra: Param<unknown> = optional((json) => json, undefined)

/** Older nodes refuse a null in place of an argument that they do not know. */
export function withoutTrailingGaps(params: readonly unknown[]): unknown[] {
  return params.slice(0, params.findLastIndex((param) => param !== undefined) + 1)
}

export function kindOf(json: unknown): string {
  return Array.isArray(json) ? 'array' : json === null ? 'null' : typeof json
}

function digitsOf(json: unknown): string {
  if (json === '') throw new BadArgument('empty hex string')
  if (typeof json !== 'string' || !/^0x/i.test(json)) throw new BadArgument('hex string without 0x prefix')
  const digits = json.slice(2)
  if (/[^\da-f]/i.test(digits)) throw new BadArgument('invalid hex string')
  return digits
}

export interface BlockHash {
  readonly hash: Hex
  readonly requireCanonical: boolean
}

export type BlockId = BlockNumber | BlockHash

/** A pending block is one node's guess, and nothing can verify it. */
const TAGS: ReadonlyMap<unknown, BlockNumber> = new Map<unknown, BlockNumber>([
  ['earliest', 0],
  ['latest', 'latest'],
  ['pending', 'latest'],
  ['safe', 'safe'],
  ['finalized', 'finalized'],
])

export function blockNumber(json: unknown): BlockNumber {
  const tag = TAGS.get(json)
  if (tag !== undefined) return tag
  const number = uint64(json)
  if (BigInt(json as string) >= 2n ** 63n) throw new BadArgument('block number larger than int64')
  return number
}

export function blockHash(json: unknown): BlockHash {
  return { hash: hash(json), requireCanonical: false }
}

/** A number, a tag, a hash, or EIP-1898's object. */
export function blockId(id: unknown): BlockId {
  if (!isRecord(id)) return typeof id === 'string' && id.length === 66 ? blockHash(id) : blockNumber(id)
  const json = withKeys(id, ['blockHash', 'blockNumber', 'requireCanonical'])
  if (isAbsent(json.blockHash) === isAbsent(json.blockNumber)) {
    const fault = isAbsent(json.blockHash)
      ? 'must specify either BlockHash or BlockNumber'
      : 'cannot specify both BlockHash and BlockNumber'
    throw new BadArgument(`${fault}, choose one or the other`)
  }
  if (isAbsent(json.blockHash)) return blockNumber(json.blockNumber)
  return { hash: hash(json.blockHash), requireCanonical: flag(json.requireCanonical ?? false) }
}

export const blockOrLatest: Param<BlockId> = optional(blockId, 'latest' as const)

export const blockOrPending: Param<BlockId | 'pending'> = optional(
  (json) =>
    (isRecord(json) ? withKeys(json, ['blockNumber']).blockNumber : json) === 'pending'
      ? 'pending'
      : blockOrLatest(json),
  'latest',
)
