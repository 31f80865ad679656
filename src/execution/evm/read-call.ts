// The parameters of a call. Anything that is not fully understood here is left for the upstreams to judge.
import { type Hex, ZERO_ADDRESS } from '../../runtime/bytes.ts'
import { asList, asRecord, type Claims, isAbsent } from '../../verify/claims.ts'
import { Malformed } from '../../verify/errors.ts'
import { accessTuple, authorization } from '../../verify/families/ethereum.ts'
import { address, type Codec, data, hash, listOf, normalize, quantity } from '../../verify/rlp/codecs.ts'

export type LocalMethod = 'eth_call' | 'eth_estimateGas' | 'eth_createAccessList'

export type AccessList = readonly { readonly address: Hex; readonly storageKeys: readonly Hex[] }[]
export type Authorization = Readonly<Record<'chainId' | 'address' | 'nonce' | 'yParity' | 'r' | 's', Hex>>

const NUMBERS = ['gas', 'gasPrice', 'maxFeePerGas', 'maxPriorityFeePerGas', 'value', 'chainId', 'nonce'] as const
/** Geth ignores `type`. */
const TRANSACTION_KEYS = [...NUMBERS, 'from', 'to', 'input', 'data', 'accessList', 'authorizationList', 'type']
const OVERRIDE_KEYS = ['nonce', 'balance', 'code', 'state', 'stateDiff']

export interface Transaction extends Readonly<Partial<Record<(typeof NUMBERS)[number], bigint>>> {
  readonly from: Hex
  readonly to: Hex | undefined
  readonly input: Hex
  readonly accessList: AccessList
  readonly authorizationList: readonly Authorization[] | undefined
}

export interface Override {
  readonly nonce: Hex | undefined
  readonly balance: Hex | undefined
  readonly code: Hex | undefined
  readonly slots: ReadonlyMap<Hex, Hex>
  /** Whether all its other slots are zero. */
  readonly replacesStorage: boolean
}

export interface LocalCall {
  readonly method: LocalMethod
  readonly transaction: Transaction
  readonly overrides: ReadonlyMap<Hex, Override>
}

/** Nothing, for blobs, block overrides, an unknown key or a malformed value. */
export function readCall(method: LocalMethod, [json, state, block]: readonly unknown[]): LocalCall | undefined {
  try {
    withOnly([], block ?? {})
    const entries = Object.entries(asRecord(state ?? {}))
    const overrides = new Map(entries.map(([key, each]) => [normalize(address, key), readOverride(each)]))
    return { method, transaction: readTransaction(json), overrides }
  } catch (error) {
    if (error instanceof Malformed) return undefined
    throw error
  }
}

function readTransaction(json: unknown): Transaction {
  const claims = withOnly(TRANSACTION_KEYS, json)
  const numbers = NUMBERS.filter((key) => !isAbsent(claims[key])).map((key) => [
    key,
    BigInt(normalize(quantity, claims[key])),
  ])
  const authorizations = claims.authorizationList
  return {
    ...Object.fromEntries(numbers),
    from: ifGiven(address, claims.from) ?? ZERO_ADDRESS,
    to: ifGiven(address, claims.to),
    input: normalize(data, claims.input ?? claims.data ?? '0x'),
    accessList: normalize(listOf(accessTuple), claims.accessList ?? []),
    authorizationList: isAbsent(authorizations) ? undefined : asList(authorizations).map(readAuthorization),
  }
}

function readAuthorization(json: unknown): Authorization {
  return normalize(authorization, json) as Authorization
}

function readOverride(json: unknown): Override {
  const { nonce, balance, code, state, stateDiff } = withOnly(OVERRIDE_KEYS, json)
  if (!isAbsent(state) && !isAbsent(stateDiff)) throw new Malformed('only one of state and stateDiff', 'an override')
  // Geth lets a nonce wrap around, and the EVM library does not.
  if (BigInt(ifGiven(quantity, nonce) ?? 0) >= 2n ** 63n) throw new Malformed('a nonce below 2^63', 'an override')
  const slots = Object.entries(asRecord(state ?? stateDiff ?? {}))
  return {
    nonce: ifGiven(quantity, nonce),
    balance: ifGiven(quantity, balance),
    code: ifGiven(data, code),
    slots: new Map(slots.map(([key, value]) => [normalize(hash, key), normalize(hash, value)])),
    replacesStorage: !isAbsent(state),
  }
}

/** As in Geth, a key may have any letter case. */
function withOnly(names: readonly string[], json: unknown): Claims {
  const given = Object.entries(asRecord(json)).filter(([, value]) => !isAbsent(value))
  const named = given.map(([key, value]) => [names.find((name) => name.toLowerCase() === key.toLowerCase()), value])
  if (named.some(([name]) => !name)) throw new Malformed('known keys', 'a call')
  return Object.fromEntries(named)
}

function ifGiven(codec: Codec<Hex>, json: unknown): Hex | undefined {
  return isAbsent(json) ? undefined : normalize(codec, json)
}
