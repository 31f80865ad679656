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

// A trace nests 2,048 levels deep. The functions below use loops, since a callback on each level would overflow the stack.

/** The result of a call or trace in the one form that all honest clients' results share. */
export function canonicalJson(json: unknown, key = ''): unknown {
  if (Array.isArray(json)) {
    const items: unknown[] = []
    for (const item of json) items.push(canonicalJson(item, key))
    return items
  }
  if (isRecord(json)) {
    const record = key === 'storage' ? withPrefixes(json) : json
    const fields: [string, unknown][] = []
    for (const name of Object.keys(record).sort())
      if (!isOptional(name, record[name])) fields.push([name, canonicalJson(record[name], name)])
    return Object.fromEntries(fields)
  }
  if (key === 'error' && typeof json === 'string') return gethWordsFor(json) ?? json
  const isUnprefixed = UNPREFIXED.includes(key) && typeof json === 'string' && HEX.test(`0x${json}`)
  return canonicalValue(isUnprefixed ? `0x${json}` : json, QUANTITIES.has(key))
}

/** From results with one canonical form, one that holds nothing which only some of them say. */
export function commonJson(versions: readonly unknown[], key = ''): unknown {
  const [first] = versions
  if (versions.every((version) => version === first)) return first
  if (versions.every(Array.isArray)) {
    const items: unknown[] = []
    for (const index of (first as unknown[]).keys()) items.push(commonJson(fieldsOf(versions, index), key))
    return items
  }
  if (!versions.every(isRecord) || (key === 'storage' && !areIdentical(versions))) return canonicalJson(first, key)
  const fields: [string, unknown][] = []
  for (const name of Object.keys(first as Claims).sort()) {
    const parts = fieldsOf(versions, name)
    const isShared = !parts.some((part) => isOptional(name, part)) || areIdentical(parts)
    if (isShared) fields.push([name, commonJson(parts, name)])
  }
  return Object.fromEntries(fields)
}

/** A trace without the keys that some of `versions` lack, as far as a newer client may have added those. */
export function withSharedKeys(json: unknown, versions: readonly unknown[]): unknown {
  if (Array.isArray(json)) {
    const items: unknown[] = []
    for (const [index, item] of json.entries()) items.push(withSharedKeys(item, fieldsOf(versions, index)))
    return items
  }
  if (!isRecord(json)) return json
  const fields: [string, unknown][] = []
  for (const [name, value] of Object.entries(json)) {
    const parts = fieldsOf(versions.filter(isRecord), name)
    if (ESSENTIAL.has(name) || !FIELD_NAME.test(name) || !parts.some(isAbsent))
      fields.push([name, name === 'storage' ? value : withSharedKeys(value, parts)])
  }
  return Object.fromEntries(fields)
}

function withPrefixes(storage: Claims): Claims {
  const prefix = (word: unknown): unknown => (typeof word === 'string' && BARE_WORD.test(word) ? `0x${word}` : word)
  return Object.fromEntries(Object.entries(storage).map((entry) => entry.map(prefix)))
}

function areIdentical(versions: readonly unknown[]): boolean {
  return new Set(versions.map((version) => JSON.stringify(version))).size === 1
}

function fieldsOf(versions: readonly unknown[], key: string | number): unknown[] {
  return versions.map((version) => fieldOf(version, key))
}

function isOptional(name: string, value: unknown): boolean {
  if (isAbsent(value) || IMPLIED.includes(name)) return true
  if (!OMITTED_WHEN_EMPTY.includes(name)) return false
  return value === '' || value === '0x' || (typeof value === 'object' && Object.keys(value).length === 0)
}
