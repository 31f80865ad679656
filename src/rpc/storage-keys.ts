import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { INVALID_PARAMS, RpcError } from './errors.ts'
import { BadArgument, list } from './params.ts'

const MAX_KEYS = 1024

export interface StorageKey {
  readonly padded: Hex
  /** Geth's proofs echo a key in full only if it came in full. */
  readonly echo: Hex
}

export function storageKey(json: unknown): StorageKey {
  if (typeof json !== 'string') throw new BadArgument('a storage key must be a string')
  const digits = json.replace(/^0x/i, '').toLowerCase()
  if (digits.length > 64) throw new RpcError(INVALID_PARAMS, 'storage key too long (want at most 32 bytes)')
  if (/[^\da-f]/.test(digits)) throw new RpcError(INVALID_PARAMS, `invalid hex in storage key: ${JSON.stringify(json)}`)
  const padded: Hex = `0x${digits.padStart(64, '0')}`
  return { padded, echo: digits.length >= 63 ? padded : toQuantity(BigInt(padded)) }
}

export function storageKeys(json: unknown): StorageKey[] {
  const keys = list(json)
  checkKeyCount(keys.length)
  return keys.map(storageKey)
}

export function checkKeyCount(count: number): void {
  if (count > MAX_KEYS)
    throw new RpcError(INVALID_PARAMS, `too many storage keys requested (max ${MAX_KEYS}, got ${count})`)
}
