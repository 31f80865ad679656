// Words the first place where a false reply departs from the truth. A file holds these words and is checked against
// them, so changing them needs a new version of the format.
import { canonicalValue } from '../quorum/json-equivalence.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'

/** A true transaction, receipt or log, as nodes show it, and what to call it. */
export class Item {
  readonly name: string
  readonly fields: Claims

  constructor(name: string, fields: Claims) {
    this.name = name
    this.fields = fields
  }
}

const HEX = /^0x[\da-f]*$/i
/** Here a leading zero counts. */
const BYTES: ReadonlySet<string> = new Set(['data', 'input', 'extraData', 'retryData', 'code'])
/** These shift when an item before them is dropped, so they do not tell which item is which. */
const PLACE: ReadonlySet<string> = new Set(['logIndex', 'transactionIndex', 'cumulativeGasUsed'])
const LONGEST_SHOWN = 66

/** What the claim leaves out is dialect, and so is what the truth does not have. */
export function firstDifference(claim: unknown, truth: Item, isPlaced = true): string | undefined {
  if (!isRecord(claim)) return `${truth.name} is malformed`
  for (const [key, value] of Object.entries(truth.fields)) {
    if (!isPlaced && PLACE.has(key)) continue
    const found = differenceAt(key, key === 'logs' ? (claim.logs ?? []) : claim[key], value, truth.name, isPlaced)
    if (found) return found
  }
  return undefined
}

/** `key` names the list, as in "logs", and `owner` what holds it. */
export function listDifference(
  key: string,
  claim: unknown,
  truth: readonly Item[],
  owner: string,
  isPlaced = true,
): string | undefined {
  const claimed: unknown[] = Array.isArray(claim) ? claim : []
  const isSame = (one: unknown, item: Item | undefined): boolean => !!item && !firstDifference(one, item, false)
  const unlike = truth.findIndex((item, index) => !isSame(claimed[index], item))
  const at = unlike < 0 ? truth.length : unlike
  const [wanted, given] = [truth[at], claimed[at]]
  if (wanted || claimed.length > at) {
    const comesLater = claimed.slice(at).some((each) => isSame(each, wanted))
    const isTrue = truth.slice(at).some((item) => isSame(given, item))
    if (claimed.length > truth.length && !isTrue) return `item ${at} in the ${key} of ${owner} does not exist`
    if (claimed.length < truth.length && !comesLater) return `${wanted?.name} is missing`
    if (comesLater || isTrue) return `${wanted?.name} is not in its place`
    return firstDifference(given, wanted as Item, isPlaced)
  }
  if (!isPlaced) return undefined
  for (const [index, item] of truth.entries()) {
    const found = firstDifference(claimed[index], item)
    if (found) return found
  }
  return undefined
}

function differenceAt(
  key: string,
  claim: unknown,
  truth: unknown,
  owner: string,
  isPlaced: boolean,
): string | undefined {
  if (isAbsent(claim) || truth === undefined) return undefined
  if (key === 'logs' || (Array.isArray(truth) && truth[0] instanceof Item)) {
    return listDifference(key, claim, truth as Item[], owner, isPlaced)
  }
  if (Array.isArray(truth)) {
    const count = Array.isArray(claim) ? claim.length : 0
    if (count !== truth.length) return `${owner} has ${count} items in ${key}, not ${truth.length}`
    return truth
      .map((item, index) => differenceAt(`${key}[${index}]`, (claim as unknown[])[index], item, owner, isPlaced))
      .find(Boolean)
  }
  if (isRecord(truth)) return firstDifference(claim, new Item(`${key} of ${owner}`, truth), isPlaced)
  const [given, wanted] = [claim, truth].map((value) => spellingOf(value, key))
  if (given === wanted || (truth === null && given === '0x0')) return undefined
  const isShown = [claim, truth].every((value) => value === null || isShort(value))
  return isShown ? `${owner} has ${key} ${claim}, not ${truth ?? 'none'}` : `${owner} has a false ${key}`
}

/** One text for all the spellings of a value. */
export function spellingOf(value: unknown, key: string): string {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= 0) return `0x${value.toString(16)}`
  if (typeof value !== 'string' || !HEX.test(value)) return JSON.stringify(value)
  return BYTES.has(key) ? canonicalValue(value, false) : canonicalValue(`0x0${value.slice(2)}`, true)
}

function isShort(value: unknown): boolean {
  return typeof value === 'number' || (typeof value === 'string' && value.length <= LONGEST_SHOWN && HEX.test(value))
}
