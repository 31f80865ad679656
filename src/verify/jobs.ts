// The verifiers whose work grows with a block, as jobs. Only `proven.ts` runs them.

import type { Hex } from '../runtime/bytes.ts'
import { defineJob } from '../runtime/jobs.ts'
import { stringifyJson } from '../runtime/json.ts'
import type { Job } from '../runtime/platform.ts'
import { verifyAccessList } from './access-list.ts'
import type { BlockHeader } from './block-header.ts'
import { type BlockBody, verifyBody } from './body.ts'
import { type Claims, deniesHex, isRecord } from './claims.ts'
import { type Checked, Missing } from './errors.ts'
import { extrasIn } from './extras.ts'
import { type RulesName, rulesNamed } from './families/index.ts'
import { type BlockReceipts, verifyReceipts } from './receipts.ts'
import { claimIn, type Reply } from './reply.ts'
import type { EncodedList } from './rlp/encoded-list.ts'
import { recoverSenders, sendersOf } from './senders.ts'
import { type StoredLists, type Unclaimed, verifyLists } from './stored.ts'

export interface ReplyOptions {
  /** The block was asked for by its height, so an honest reply may be about a fork. Such a reply is `Missing`. */
  readonly isByNumber?: boolean | undefined
  /** Whether to give the fields that no root covers too, for a vote. */
  readonly withExtras?: boolean | undefined
}

export interface ReplyInput extends ReplyOptions {
  readonly header: BlockHeader
  readonly reply: Reply
  readonly rules: RulesName
}

/** A part without its `claims`, which stand beside it as plain data. `extras` is JSON text. */
interface ReplyOutput<Part, PlainClaims> extends Checked<Omit<Part, 'claims'>> {
  readonly claims: PlainClaims
  readonly extras: string | undefined
}

export const bodyJob: Job<ReplyInput, ReplyOutput<BlockBody, BlockBody['claims']['unchecked']>> = defineJob(
  'body',
  'begin',
  ({ header, reply, rules: name, isByNumber, withExtras }: ReplyInput) => {
    const [block, rules] = [claimIn(reply).unchecked, rulesNamed(name)]
    if (isByNumber && !names(block, 'hash', header)) throw new Missing()
    const checked = verifyBody(header, block, rules)
    // Throws if a transaction has no true signature. Its hash may then be made in another way, as Anvil's impersonated ones are.
    if (checked.misstated === 'transactionHash' && rules.certainty !== 'strict')
      recoverSenders(checked.value, rules.family)
    const { claims, ...value } = checked.value
    const extras =
      withExtras && extrasIn('transactions', (block as Claims).transactions as Claims[], header, rules.family)
    return { ...checked, value, claims: claims.unchecked, extras: extras ? stringifyJson(extras) : undefined }
  },
)

export const receiptsJob: Job<
  ReplyInput,
  ReplyOutput<BlockReceipts, BlockReceipts['claims'][number]['unchecked'][]>
> = defineJob('receipts', 'begin', ({ header, reply, rules: name, isByNumber, withExtras }: ReplyInput) => {
  const [receipts, rules] = [claimIn(reply).unchecked, rulesNamed(name)]
  const isOfBlock = (): boolean => Array.isArray(receipts) && receipts.every((each) => names(each, 'blockHash', header))
  if (isByNumber && !isOfBlock()) throw new Missing()
  const checked = verifyReceipts(header, receipts, rules)
  const { claims, ...value } = checked.value
  const extras = withExtras
    ? stringifyJson(extrasIn('receipts', receipts as Claims[], header, rules.family))
    : undefined
  return { ...checked, value, claims: claims.map(({ unchecked }) => unchecked), extras }
})

export const accessListJob: Job<Pick<ReplyInput, 'header' | 'reply'>, Uint8Array> = defineJob(
  'accessList',
  'begin',
  ({ header, reply }: Pick<ReplyInput, 'header' | 'reply'>) => verifyAccessList(header, claimIn(reply).unchecked),
)

interface SendersInput {
  readonly transactions: EncodedList
  readonly rules: RulesName
}

export const sendersJob: Job<SendersInput, Hex[]> = defineJob(
  'senders',
  'finish',
  ({ transactions, rules }: SendersInput) => sendersOf(transactions, rulesNamed(rules).family),
)

interface StoredInput {
  readonly header: BlockHeader
  readonly stored: StoredLists
  readonly rules: RulesName
}

export const storedJob: Job<StoredInput, Unclaimed> = defineJob(
  'stored',
  'begin',
  ({ header, stored, rules }: StoredInput) => verifyLists(header, stored, rulesNamed(rules).family),
)

function names(item: unknown, key: string, { hash }: BlockHeader): boolean {
  return isRecord(item) && !deniesHex(item[key] ?? '', hash)
}
