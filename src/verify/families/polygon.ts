// Polygon PoS. The first block of a sprint may end with a state sync from Ethereum, which nodes show as a transaction.
// Before PIP-74 no root or bloom covers it. Since then all do, but the RPC omits the payload that it is hashed with.
import { fromHex, type Hex, keccakHex, toHex, ZERO_ADDRESS } from '../../runtime/bytes.ts'
import { type BlockHeader, deniesPosition } from '../block-header.ts'
import { verifyBody } from '../body.ts'
import { asList, asRecord, type Claims, deniesHex } from '../claims.ts'
import { partiesOf } from '../derived.ts'
import { type Check, Mismatch } from '../errors.ts'
import { misstatedParties, rememberReceipt } from '../receipt-claims.ts'
import { emptyReceiptsOf, verifyReceipts } from '../receipts.ts'
import { type Codec, type DecodedFields, hash, normalize, struct } from '../rlp/codecs.ts'
import { recoverSenders } from '../senders.ts'
import { verifyTransaction } from '../signed-transaction.ts'
import { ethereum } from './ethereum.ts'
import type { ChainRules, Coverage, Family } from './family.ts'

const STATE_SYNC = 0x7f
/** Sprints were 64 blocks long, and are now 16. */
const SPRINT = 16

/** Only so that the receipt's type is known: no transaction of it is ever encoded. */
const neverEncoded: Codec<DecodedFields> = struct([['payload', hash]])

function legacySyncHash({ number, hash: blockHash }: BlockHeader): Hex {
  const prefix = toHex(new TextEncoder().encode('matic-bor-receipt-'))
  return keccakHex(fromHex(`${prefix}${number.toString(16).padStart(16, '0')}${blockHash.slice(2)}`))
}

function withoutLegacySync(header: BlockHeader, items: readonly Claims[], key: string): readonly Claims[] {
  return deniesHex(items.at(-1)?.[key] ?? '', legacySyncHash(header)) ? items : items.slice(0, -1)
}

function throwIfFailed(check: Check | undefined): void {
  if (check) throw new Mismatch(check)
}

function verifyBlock(header: BlockHeader, block: Claims, rules: ChainRules): 'sound' | 'needsReceipts' {
  const all = asList(block.transactions, 'transactions').map((item) => asRecord(item, 'transactions'))
  const transactions = withoutLegacySync(header, all, 'hash')
  if (Number(transactions.at(-1)?.type) !== STATE_SYNC) {
    const { value, misstated } = verifyBody(header, { ...block, transactions }, rules)
    throwIfFailed(misstated ?? recoverSenders(value, rules.family).misstated)
    return 'sound'
  }
  // The root cannot be rebuilt, but each of the other transactions must still be what its hash and signature say.
  for (const [index, claims] of transactions.slice(0, -1).entries()) {
    const { from } = verifyTransaction(normalize(hash, claims.hash, 'hash'), claims, rules)
    throwIfFailed(
      deniesHex(claims.from, from) ? 'sender' : deniesPosition(claims, header, index) ? 'position' : undefined,
    )
  }
  return 'needsReceipts'
}

function verifyBlockReceipts(
  header: BlockHeader,
  all: readonly Claims[],
  transactions: readonly Claims[],
  rules: ChainRules,
): void {
  const { family } = rules
  const receipts = withoutLegacySync(header, all, 'transactionHash')
  if (emptyReceiptsOf(header)) throwIfFailed(receipts.length > 0 ? 'receiptsRoot' : undefined)
  else {
    const withSync = { ...family, transactionTypes: new Map([...family.transactionTypes, [STATE_SYNC, neverEncoded]]) }
    throwIfFailed(verifyReceipts(header, receipts, { ...rules, family: withSync }).misstated)
  }
  // `receiptsRoot` fixes how many transactions there are, and their types.
  const typesOf = (items: readonly Claims[]): string => items.map(({ type }) => Number(type ?? 0)).join()
  if (typesOf(receipts) !== typesOf(withoutLegacySync(header, transactions, 'hash'))) throwIfFailed('transactionsRoot')
  for (const [index, receipt] of receipts.entries()) {
    const claims = transactions[index] as Claims
    const transactionHash = normalize(hash, claims.hash, 'hash')
    if (deniesHex(receipt.transactionHash, transactionHash)) throwIfFailed('transactionHash')
    if (Number(receipt.type) === STATE_SYNC) continue
    const { transaction, from } = verifyTransaction(transactionHash, claims, rules)
    throwIfFailed(misstatedParties(rememberReceipt(receipt), partiesOf(transaction, from)))
  }
}

export const polygon: Family = {
  ...ethereum,
  name: 'polygon',
  evm: undefined,
  // Some nodes show the block's signer here.
  blankFields: { miner: ZERO_ADDRESS },
  coverageOf: (number: number): Coverage => (number % SPRINT === 0 && number > 0 ? 'most' : 'all'),
  hasWholeBloom: (number: number): boolean => number % SPRINT !== 0,
  partialVerifier: { block: verifyBlock, receipts: verifyBlockReceipts },
}
