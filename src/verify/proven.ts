// Every way to get a `Proven`. Those that take a claim check it against a trusted header, and throw on a mismatch.

import type { Hex } from '../runtime/bytes.ts'
import { verifyAccessList } from './access-list.ts'
import { type Account, verifyAccount, verifyCode } from './account.ts'
import type { TrustedHeader } from './block-header.ts'
import { type BlockBody, emptyBodyOf, matchUncles, type Uncles, verifyBody } from './body.ts'
import type { Claimed } from './claims.ts'
import { hasWholeBloom } from './coverage.ts'
import type { Checked } from './errors.ts'
import type { ChainRules, Family } from './families/family.ts'
import type { ReportedHeader } from './header.ts'
import type { LogMatcher } from './log-filter.ts'
import { type BlockReceipts, emptyReceiptsOf, verifyReceipts } from './receipts.ts'
import { recoverSenders, recoverSendersInSteps } from './senders.ts'
import { type BlockParts, type Part, type StoredPart, verifyStored } from './stored.ts'

/** A value that a trusted header commits to. Only the type is exported, so no other file can make one. */
class Proven<T> {
  readonly assurance = 'proven'
  readonly block: TrustedHeader
  readonly #value: T

  constructor(block: TrustedHeader, value: T) {
    this.block = block
    this.#value = value
  }

  get value(): T {
    return this.#value
  }
}

export type { Proven }

/** A header's own fields need no further check. */
export function proveHeader(header: TrustedHeader): Proven<TrustedHeader> {
  return new Proven(header, header)
}

export function proveBody(header: TrustedHeader, reply: Claimed, rules: ChainRules): Checked<Proven<BlockBody>> {
  const checked = verifyBody(header, reply.unchecked, rules)
  // Throws if a transaction has no true signature. Its hash may then be made in another way, as Anvil's impersonated ones are.
  if (checked.misstated === 'transactionHash' && rules.certainty !== 'strict')
    recoverSenders(checked.value, rules.family)
  return provenBy(header, checked)
}

export function proveReceipts(
  header: TrustedHeader,
  reply: Claimed,
  rules: ChainRules,
): Checked<Proven<BlockReceipts>> {
  return provenBy(header, verifyReceipts(header, reply.unchecked, rules))
}

export function proveAccessList(header: TrustedHeader, reply: Claimed): Proven<Uint8Array> {
  return new Proven(header, verifyAccessList(header, reply.unchecked))
}

/** Nothing, unless these are all of the block's uncles. */
export function proveUncles(header: TrustedHeader, uncles: readonly ReportedHeader[]): Proven<Uncles> | undefined {
  return provenIfAny(header, matchUncles(header, uncles))
}

/** Nothing, unless the header itself shows that the part is empty. */
export function proveEmpty<P extends Part>(header: TrustedHeader, part: P): Proven<BlockParts[P]> | undefined {
  const empty =
    part === 'body' ? emptyBodyOf(header) : part === 'receipts' ? emptyReceiptsOf(header) : matchUncles(header, [])
  return provenIfAny(header, empty as BlockParts[P] | undefined)
}

/** For what the archive or a shared cache holds. */
export function proveStored<P extends Part>(
  header: TrustedHeader,
  stored: StoredPart<P>,
  family: Family,
): Proven<BlockParts[P]> {
  return new Proven(header, verifyStored(header, stored, family))
}

/** Yields every few milliseconds. */
export function* proveSenders(
  body: Proven<BlockBody>,
  family: Family,
): Generator<void, Checked<Proven<readonly Hex[]>>> {
  return provenBy(body.block, yield* recoverSendersInSteps(body.value, family))
}

/** Nothing, unless the header's bloom rules out every log that could match. */
export function proveNoLogs(
  header: TrustedHeader,
  matcher: LogMatcher,
  rules: ChainRules,
): Proven<never[]> | undefined {
  const isRuledOut = hasWholeBloom(header, rules) && !matcher.mayMatchIn(header)
  return isRuledOut ? new Proven(header, []) : undefined
}

export async function proveAccount(
  header: TrustedHeader,
  address: Hex,
  keys: readonly Hex[],
  reply: Claimed,
  rules: ChainRules,
  pause: () => Promise<void>,
): Promise<Checked<Proven<Account>>> {
  return provenBy(header, await verifyAccount(header, address, keys, reply.unchecked, rules, pause))
}

export function proveCode(account: Proven<Account>, reply: Claimed): Proven<Hex> {
  return new Proven(account.block, verifyCode(account.value, reply.unchecked))
}

function provenBy<T>(header: TrustedHeader, checked: Checked<T>): Checked<Proven<T>> {
  return { ...checked, value: new Proven(header, checked.value) }
}

function provenIfAny<T>(header: TrustedHeader, value: T | undefined): Proven<T> | undefined {
  return value && new Proven(header, value)
}
