// Comparing JSON that no root covers by what it says, and not by how a client spells it.

import { gethWordsFor } from '../upstream/execution-error.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'

const HEX = /^0x[\da-f]*$/i

/**
 * The one spelling of a value, for votes and for evidence: hex in lower case, and a quantity without leading zeros.
 * Those count in bytes, and only the key tells the two apart, so each kind of reply has its list of quantities.
 */
export function canonicalValue<T>(value: T, isQuantity: boolean): T | string {
  if (typeof value !== 'string' || !HEX.test(value)) return value
  return isQuantity ? value.toLowerCase().replace(/^0x0+(?=.)/, '0x') : value.toLowerCase()
}

/** OP Stack clients write this one decimal as "1" or as "1.0". */
export function canonicalDecimal(value: unknown, key: string): unknown {
  return key === 'l1FeeScalar' && typeof value === 'string' ? value.replace(/\.0$/, '') : value
}

export const ABSENT = 'nothing'

/** What two values must share before their parts are compared. Evidence files hold these words, so they are fixed. */
export function shapeOf(value: unknown, spell: (scalar: unknown) => string): string {
  if (isAbsent(value)) return ABSENT
  if (Array.isArray(value)) return `a list of ${value.length}`
  return isRecord(value) ? 'an object' : spell(value)
}

export function fieldOf(whole: unknown, key: string | number): unknown {
  return typeof whole === 'object' && whole && Object.hasOwn(whole, key) ? (whole as Claims)[key] : undefined
}

/** The quantities that some clients pad in the results of calls and traces. */
const QUANTITIES: ReadonlySet<string> = new Set(
  'gas gasUsed gasLimit gasPrice value balance number timestamp status baseFeePerGas chainId'.split(' '),
)
/** Left out by some clients when they are empty. */
const OMITTED_WHEN_EMPTY: readonly string[] = ['output', 'calls', 'logs', 'storage', 'error']
/** Sent by some clients only, and implied by the rest. They are served if all agree on them, and never outvote. */
const IMPLIED: readonly string[] = ['revertReason', 'totalDifficulty', 'size', 'blockTimestamp', 'creationMethod']

/** The result of a call or trace in the one form that all honest clients' results share. */
export function canonicalJson(json: unknown, key = ''): unknown {
  if (Array.isArray(json)) return json.map((item) => canonicalJson(item, key))
  if (isRecord(json)) {
    const names = Object.keys(json).filter((name) => !isOptional(name, json[name]))
    return Object.fromEntries(names.sort().map((name) => [name, canonicalJson(json[name], name)]))
  }
  if (key === 'error' && typeof json === 'string') return gethWordsFor(json) ?? json
  return canonicalValue(json, QUANTITIES.has(key))
}

/** From results with one canonical form, one that holds nothing which only some of them say. */
export function commonJson(versions: readonly unknown[], key = ''): unknown {
  const [first] = versions
  const partsAt = (name: string | number): unknown[] => versions.map((version) => fieldOf(version, name))
  if (versions.every((version) => version === first)) return first
  if (versions.every(Array.isArray)) return (first as unknown[]).map((_, index) => commonJson(partsAt(index), key))
  if (!versions.every(isRecord)) return canonicalJson(first, key)
  const isShared = (name: string): boolean =>
    !partsAt(name).some((value) => isOptional(name, value)) ||
    new Set(partsAt(name).map((value) => JSON.stringify(value))).size === 1
  const names = Object.keys(first as Claims).filter(isShared)
  return Object.fromEntries(names.sort().map((name) => [name, commonJson(partsAt(name), name)]))
}

function isOptional(name: string, value: unknown): boolean {
  if (isAbsent(value) || IMPLIED.includes(name)) return true
  if (!OMITTED_WHEN_EMPTY.includes(name)) return false
  return value === '' || value === '0x' || (typeof value === 'object' && Object.keys(value).length === 0)
}
