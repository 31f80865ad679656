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
  'gas gasUsed gasLimit gasPrice value balance number timestamp status baseFeePerGas chainId stack'.split(' '),
)
/** Left out by some clients when they are empty. */
const OMITTED_WHEN_EMPTY: readonly string[] = ['output', 'calls', 'logs', 'storage', 'error']
/** Sent by some clients only, and implied by the rest. They are served if all agree on them, and never outvote. */
const IMPLIED: readonly string[] = ['revertReason', 'totalDifficulty', 'size', 'blockTimestamp', 'creationMethod']

/** The tracers whose keys are listed below. The empty name is the struct logger's. */
export const KNOWN_TRACERS: readonly unknown[] = ['', 'callTracer', 'flatCallTracer', 'prestateTracer']
/** What those tracers, the `trace_` methods and `eth_simulateV1` say, so that no upstream may leave it out. */
const ESSENTIAL: ReadonlySet<string> = new Set(
  `type from to value gas gasUsed input output error calls logs address topics data position result txHash failed
  returnValue structLogs pc op gasCost depth stack memory storage returnData refund pre post balance nonce code action
  callType init author rewardType refundAddress subtraces traceAddress transactionHash transactionPosition blockHash
  blockNumber trace stateDiff vmTrace ops ex sub cost used push mem store off key val status hash number timestamp
  transactions accessList storageKeys beforeEVMTransfers afterEVMTransfers purpose message logIndex transactionIndex
  parentHash sha3Uncles miner stateRoot transactionsRoot receiptsRoot logsBloom difficulty gasLimit extraData mixHash
  baseFeePerGas withdrawalsRoot withdrawals validatorIndex amount blobGasUsed excessBlobGas parentBeaconBlockRoot
  requestsHash gasPrice maxFeePerGas maxPriorityFeePerGas maxFeePerBlobGas blobVersionedHashes
  authorizationList`.split(/\s+/),
)
/** Any other key is data, such as an address, or a slot without its `0x`. */
const FIELD_NAME = /^(?![\da-fA-F]+$)[a-z][a-zA-Z\d]*$/
/** Bytes that older clients write without `0x`. */
const UNPREFIXED: readonly string[] = ['returnValue', 'memory']
/** So they write the slots of `storage`, and their values. */
const BARE_WORD = /^[\da-f]{64}$/i

/** The result of a call or trace in the one form that all honest clients' results share. */
export function canonicalJson(json: unknown): unknown {
  return rewrite(json, [], canonicalLevel)
}

function canonicalLevel(json: unknown, key: string): unknown {
  if (Array.isArray(json)) return [...json]
  if (isRecord(json)) return pick(withPrefixes(json, key), (name, value) => !isOptional(name, value))
  if (key === 'error' && typeof json === 'string') return gethWordsFor(json) ?? json
  const isUnprefixed = UNPREFIXED.includes(key) && typeof json === 'string' && HEX.test(`0x${json}`)
  return canonicalValue(isUnprefixed ? `0x${json}` : json, QUANTITIES.has(key))
}

/** From results with one canonical form, one that holds nothing which only some of them say. */
export function commonJson(results: readonly unknown[]): unknown {
  return rewrite(results[0], results, (json, key, versions) => {
    if (versions.every((version) => version === json) || (key === 'storage' && areIdentical(versions))) return json
    if (!isRecord(json) || key === 'storage') return canonicalLevel(json, key)
    return pick(json, (name) => {
      const parts = fieldsOf(versions, name)
      return !parts.some((part) => isOptional(name, part)) || areIdentical(parts)
    })
  })
}

/** A trace without the keys that some of `all` lack, as far as a newer client may have added those. */
export function withSharedKeys(trace: unknown, all: readonly unknown[]): unknown {
  return rewrite(trace, all, (json, key, versions) => {
    if (Array.isArray(json)) return [...json]
    if (!isRecord(json) || key === 'storage') return json
    const isShared = (name: string): boolean => !fieldsOf(versions.filter(isRecord), name).some(isAbsent)
    return pick(json, (name) => ESSENTIAL.has(name) || !FIELD_NAME.test(name) || isShared(name))
  })
}

/**
 * Gives a value itself, to keep all of it, or a shallow copy, whose parts are rewritten in turn. The items of a list
 * have the list's `key`, and `versions` are what the other results have in the same place.
 */
type Level = (json: unknown, key: string, versions: readonly unknown[]) => unknown

/** It does not recurse, since a `vmTrace` nests 3,072 levels deep. */
function rewrite(json: unknown, all: readonly unknown[], level: Level): unknown {
  const root = [json]
  const open: [copy: object, key: string, versions: readonly unknown[]][] = [[root, '', all.map((each) => [each])]]
  for (let next = open.pop(); next; next = open.pop()) {
    const [copy, outerKey, wholes] = next
    const parts = copy as Record<string, unknown>
    for (const name of Array.isArray(copy) ? copy.keys() : Object.keys(copy)) {
      const [key, versions] = [typeof name === 'number' ? outerKey : name, fieldsOf(wholes, name)]
      const part = level(parts[name], key, versions)
      if (part === parts[name]) continue
      parts[name] = part
      if (typeof part === 'object' && part) open.push([part, key, versions.map((each) => withPrefixes(each, key))])
    }
  }
  return root[0]
}

/** In the order of their names. */
function pick(json: Claims, keeps: (name: string, value: unknown) => boolean): Claims {
  const names = Object.keys(json).filter((name) => keeps(name, json[name]))
  return Object.fromEntries(names.sort().map((name) => [name, json[name]]))
}

function withPrefixes<T>(json: T, key: string): T {
  if (key !== 'storage' || !isRecord(json)) return json
  const prefix = (word: unknown): unknown => (typeof word === 'string' && BARE_WORD.test(word) ? `0x${word}` : word)
  return Object.fromEntries(Object.entries(json).map((entry) => entry.map(prefix)))
}

/** Without `JSON.stringify`, whose stack a liar could overflow under a key that is not voted on. */
function areIdentical(versions: readonly unknown[]): boolean {
  const open = [versions]
  for (let next = open.pop(); next; next = open.pop()) {
    const [first] = next
    if (next.every((each) => each === first)) continue
    const names = Object.keys(first ?? {})
    const isAlike = (each: unknown): boolean =>
      (Array.isArray(first) ? Array.isArray(each) : isRecord(each)) &&
      Object.keys(each as object).length === names.length
    if (!next.every(isAlike)) return false
    for (const name of names) open.push(fieldsOf(next, name))
  }
  return true
}

function fieldsOf(versions: readonly unknown[], key: string | number): unknown[] {
  return versions.map((version) => fieldOf(version, key))
}

function isOptional(name: string, value: unknown): boolean {
  if (isAbsent(value) || IMPLIED.includes(name)) return true
  if (!OMITTED_WHEN_EMPTY.includes(name)) return false
  return value === '' || value === '0x' || (typeof value === 'object' && Object.keys(value).length === 0)
}
