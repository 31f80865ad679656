// Rollups add fields to transactions and receipts, such as `l1Fee`, that no root covers. Only a vote can support those.

import { ZERO_ADDRESS } from '../runtime/bytes.ts'
import type { Json, JsonObject } from '../runtime/json.ts'
import type { BlockHeader } from './block-header.ts'
import { type Claims, isAbsent } from './claims.ts'
import type { ChainRules, Extras, Family } from './families/family.ts'
import type { Field } from './rlp/codecs.ts'

const PLACE = 'blockHash blockNumber blockTimestamp transactionIndex type from to'
const DERIVED: Record<Extras['replies'][number], ReadonlySet<string>> = {
  transactions: new Set(
    `${PLACE} hash chainId nonce gas gasPrice value input data v r s yParity accessList maxFeePerGas maxPriorityFeePerGas maxFeePerBlobGas blobVersionedHashes authorizationList`.split(
      ' ',
    ),
  ),
  receipts: new Set(
    `${PLACE} transactionHash gasUsed cumulativeGasUsed effectiveGasPrice contractAddress logs logsBloom status root blobGasUsed blobGasPrice`.split(
      ' ',
    ),
  ),
}

/** Keys that some of Ethereum's clients add to transactions or receipts. None is hashed. */
const DIALECT: readonly string[] = 'creates raw publicKey standardV condition revertReason'.split(' ')

/** Whether a transaction or receipt has a value under a key that neither its family nor a known client uses. */
export function hasUnknownKeys(kind: Extras['replies'][number], item: Claims, family: Family): boolean {
  const hashed = family.transactionTypes.get(Number(item.type ?? 0))?.names ?? []
  const isKnown = (key: string): boolean =>
    DERIVED[kind].has(key) || [hashed, family.unhashedKeys, DIALECT].some((keys) => keys.includes(key))
  return Object.keys(item).some((key) => !isKnown(key) && !isAbsent(item[key]))
}

/** Whether verified items have keys that a quorum should be asked about. Ethereum has none worth that. */
export function hasOwnFields(
  kind: Extras['replies'][number],
  items: readonly Claims[],
  { family, certainty }: ChainRules,
): boolean {
  return certainty !== 'strict' && items.some((item) => hasUnknownKeys(kind, item, family))
}

/** Each item's uncovered fields, and its type, which says which of them are essential. Check the items' root first. */
export function extrasIn(
  kind: Extras['replies'][number],
  items: readonly Claims[],
  header: BlockHeader,
  family: Family,
): Claims[] {
  const implied = kind === 'receipts' ? Object.keys(family.impliedBy?.(header.fields).receipt ?? {}) : []
  return items.map((item) => {
    const type = Number(item.type ?? 0)
    const trailer = trailerOf(item, family).map(([name]) => name)
    const hashed = kind === 'receipts' ? trailer : (family.transactionTypes.get(type)?.names ?? [])
    const isExtra = (key: string): boolean =>
      !hashed.includes(key) &&
      !implied.includes(key) &&
      (!DERIVED[kind].has(key) || !!family.extras?.isVoted(key, item))
    return {
      ...Object.fromEntries(
        Object.entries(item)
          .filter(([key]) => isExtra(key))
          .map(inOneSpelling),
      ),
      type: `0x${type.toString(16)}`,
    }
  })
}

/** Adds the fields that a quorum gave. None replaces a proven field: only a placeholder that the family cannot derive. */
export function withVotedFields(proven: JsonObject, voted: JsonObject | undefined, { extras }: Family): JsonObject {
  if (!voted) return proven
  // Go's JSON decoder ignores letter case, so for many clients "VALUE" would replace "value".
  const taken = new Set(Object.keys(proven).flatMap((key) => (proven[key] === undefined ? [] : foldCase(key))))
  const isOpen = ([key]: [string, Json]): boolean => !taken.has(foldCase(key)) || !!extras?.isVoted(key, proven)
  return { ...proven, ...Object.fromEntries(Object.entries(voted).filter(isOpen)) }
}

/** Through upper case, so that the long s and the Kelvin sign fold as Go folds them. */
export function foldCase(key: string): string {
  return key.toUpperCase().toLowerCase()
}

function inOneSpelling([key, value]: [string, unknown]): [string, unknown] {
  // Nodes that pass receipts through Go's types write the zero address for "none".
  return [key, key === 'contractAddress' && value === ZERO_ADDRESS ? null : value]
}

/** The fields hashed after this receipt's logs. */
export function trailerOf(receipt: Claims, { receiptTrailers }: Family): readonly Field[] {
  const fields = receiptTrailers?.get(Number(receipt.type)) ?? []
  const [last] = fields.at(-1) ?? []
  return last && !isAbsent(receipt[last]) ? fields : []
}
