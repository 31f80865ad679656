// Every way to get a `Proven`. Those that take a claim check it against a trusted header, and throw on a mismatch.

import type { Hex } from '../runtime/bytes.ts'
import { runJob } from '../runtime/jobs.ts'
import type { Job } from '../runtime/platform.ts'
import { type Account, verifyAccount, verifyCode } from './account.ts'
import type { TrustedHeader } from './block-header.ts'
import { type BlockBody, emptyBodyOf, matchUncles, type Uncles } from './body.ts'
import { Claimed, type Claims } from './claims.ts'
import { hasWholeBloom } from './coverage.ts'
import type { Checked } from './errors.ts'
import type { ChainRules } from './families/family.ts'
import { nameOf } from './families/index.ts'
import type { ReportedHeader } from './header.ts'
import { accessListJob, bodyJob, type ReplyOptions, receiptsJob, sendersJob, storedJob } from './jobs.ts'
import type { LogMatcher } from './log-filter.ts'
import { type BlockReceipts, emptyReceiptsOf } from './receipts.ts'
import { parseReply, type Reply } from './reply.ts'
import { checkSenders } from './senders.ts'
import { type BlockParts, listsOf, type Part, type StoredPart, verifyStored, withNoClaims } from './stored.ts'

/** Recovering one sender takes as long as verifying this many bytes. */
const RECOVERY_COST = 2048

/** A value that a trusted header commits to. Only the type is exported, so no other file can make one. */
class Proven<T> {
  readonly assurance = 'proven'
  readonly block: TrustedHeader
  declare readonly maxBasis?: undefined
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

/** `extras` are the reply's fields that no root covers, by index, if they were asked for. */
export type CheckedReply<T> = Checked<Proven<T>> & { readonly extras?: Claimed<Claims[]> | undefined }

export async function proveBody(
  header: TrustedHeader,
  reply: Reply,
  rules: ChainRules,
  options?: ReplyOptions,
): Promise<CheckedReply<BlockBody>> {
  const { value, claims, ...rest } = await verifyReply(bodyJob, { ...options, header, reply, rules: nameOf(rules) })
  return provenReply(header, { ...value, claims: new Claimed(claims) }, rest)
}

export async function proveReceipts(
  header: TrustedHeader,
  reply: Reply,
  rules: ChainRules,
  options?: ReplyOptions,
): Promise<CheckedReply<BlockReceipts>> {
  const { value, claims, ...rest } = await verifyReply(receiptsJob, { ...options, header, reply, rules: nameOf(rules) })
  return provenReply(header, { ...value, claims: claims.map((each) => new Claimed(each)) }, rest)
}

export async function proveAccessList(header: TrustedHeader, reply: Reply): Promise<Proven<Uint8Array>> {
  return new Proven(header, await verifyReply(accessListJob, { header, reply }))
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
export async function proveStored<P extends Part>(
  header: TrustedHeader,
  stored: StoredPart<P>,
  rules: ChainRules,
): Promise<Proven<BlockParts[P]>> {
  if (stored.part === 'uncles') return new Proven(header, verifyStored(header, stored, rules.family))
  const lists = listsOf(stored)
  const content = await runJob(
    storedJob,
    { header, stored: lists, rules: nameOf(rules) },
    { size: lists.items.bytes.length },
  )
  return new Proven(header, withNoClaims(stored.part, content))
}

export async function proveSenders(
  { block, value: body }: Proven<BlockBody>,
  rules: ChainRules,
): Promise<Checked<Proven<readonly Hex[]>>> {
  const { transactions } = body
  const size = RECOVERY_COST * transactions.ends.length
  return provenBy(block, checkSenders(body, await runJob(sendersJob, { transactions, rules: nameOf(rules) }, { size })))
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

export function withoutSlots({ block, value }: Proven<Account>): Proven<Account> {
  return new Proven(block, { ...value, slots: [] })
}

export function proveCode(account: Proven<Account>, reply: Claimed): Proven<Hex> {
  return new Proven(account.block, verifyCode(account.value, reply.unchecked))
}

/** A reply that is parsed already is small, and is verified on the spot. */
async function verifyReply<Input extends { readonly reply: Reply }, Output>(
  job: Job<Input, Output>,
  input: Input,
): Promise<Output> {
  if (input.reply instanceof Claimed) return job.run(input)
  const { signal, ...reply } = input.reply
  return runJob(job, { ...input, reply }, { size: reply.bytes.length, transfer: reply.bytes, signal })
}

function provenReply<T>(
  header: TrustedHeader,
  value: T,
  { extras, ...checks }: Omit<Checked<T>, 'value'> & { readonly extras: string | undefined },
): CheckedReply<T> {
  const claimed = extras === undefined ? undefined : new Claimed(parseReply(extras) as Claims[])
  return { ...checks, value: new Proven(header, value), extras: claimed }
}

function provenBy<T>(header: TrustedHeader, checked: Checked<T>): Checked<Proven<T>> {
  return { ...checked, value: new Proven(header, checked.value) }
}

function provenIfAny<T>(header: TrustedHeader, value: T | undefined): Proven<T> | undefined {
  return value && new Proven(header, value)
}
