// Whether a node's own answer says the same as a verified one, whatever its spelling and whichever keys it adds.
import { spellingOf } from '../evidence/difference.ts'
import { canonicalJson, fieldOf } from '../quorum/json-equivalence.ts'
import { isAbsent, isRecord } from '../verify/claims.ts'

/** What a call ended in. */
export type Result =
  { readonly value: unknown } | { readonly error: { readonly code: number; readonly data?: unknown } }

/** Honest clients write these in ways that no spelling evens out. */
const IGNORED: ReadonlySet<string> = new Set(['v', 'l1FeeScalar'])
/** That one of these is null or absent says something: that a transaction is pending, or that a call did not fail. */
const TELLING: ReadonlySet<string> = new Set(['to', 'status', 'blockHash', 'contractAddress', 'error', 'calls', 'logs'])
const LONGEST_PATH = 120

/** Where they first differ, in words that hold nothing of the claim. `isBytes` says that leading zeros count in a bare value. */
export function differenceOf(claim: Result, truth: Result, isBytes: boolean): string | undefined {
  if ('value' in claim && 'value' in truth)
    return firstDifference(canonicalJson(claim.value), canonicalJson(truth.value), isBytes)
  if ('value' in claim) return 'a result in place of an error'
  if ('value' in truth) return 'an error in place of a result'
  // Nodes word errors in their own ways, and put a revert's bytes in several places.
  const [claimed, verified] = [claim.error.data, truth.error.data]
  const areBytes = [claimed, verified].every((data) => typeof data === 'string' && data.startsWith('0x'))
  return areBytes && spellingOf(claimed, 'data') !== spellingOf(verified, 'data') ? 'the data of the revert' : undefined
}

/** It does not recurse, since a trace may nest deeply. */
function firstDifference(wholeClaim: unknown, wholeTruth: unknown, isBytes: boolean): string | undefined {
  const open: [claim: unknown, truth: unknown, key: string, path: string][] = [
    [wholeClaim, wholeTruth, isBytes ? 'data' : '', 'result'],
  ]
  for (let next = open.pop(); next; next = open.pop()) {
    const [claim, truth, key, path] = next
    const under = (step: string): string => (path + step).slice(0, LONGEST_PATH)
    if (Array.isArray(truth) && Array.isArray(claim)) {
      if (claim.length !== truth.length) return `${path} has ${claim.length} items, not ${truth.length}`
      for (let index = truth.length - 1; index >= 0; index--)
        open.push([claim[index], truth[index], key, under(`[${index}]`)])
    } else if (isRecord(truth) && isRecord(claim)) {
      // A pending transaction's gas price is each client's own guess.
      const isIgnored = (name: string): boolean => IGNORED.has(name) || (name === 'gasPrice' && !truth.blockHash)
      const names = [
        ...new Set([...Object.keys(truth), ...Object.keys(claim).filter((name) => TELLING.has(name))]),
      ].filter((name) => !isIgnored(name))
      // Clients leave out a few keys, but no list that has items.
      const compared = names.filter(
        (name) =>
          TELLING.has(name) ||
          !isAbsent(fieldOf(claim, name)) ||
          (Array.isArray(truth[name]) && truth[name].length > 0),
      )
      if (2 * compared.length < names.length) return `${path} lacks most of its keys`
      for (const name of compared.reverse()) open.push([fieldOf(claim, name), truth[name], name, under(`.${name}`)])
    } else if (spellingOf(claim, key) !== spellingOf(truth, key))
      return isAbsent(claim) ? `${path} is missing` : isAbsent(truth) ? `${path} does not exist` : path
  }
  return undefined
}
