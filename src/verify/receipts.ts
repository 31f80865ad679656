import { toHex } from '../runtime/bytes.ts'
import { platform } from '../runtime/platform.ts'
import type { BlockHeader } from './block-header.ts'
import { addToBloom, BLOOM_SIZE, type BloomBits, bloomBits } from './bloom.ts'
import { asFilledList, asList, asRecord, type Claims, deniesHex, isAbsent } from './claims.ts'
import { type Check, type Checked, Malformed, Mismatch, UnknownForm, Unverifiable } from './errors.ts'
import { hasOwnFields, trailerOf } from './extras.ts'
import type { ChainRules, Family } from './families/family.ts'
import { orderedRoot } from './ordered-root.ts'
import { misstatedLogIndex, misstatedReceipt, type ReceiptClaims, rememberReceipt } from './receipt-claims.ts'
import { address, data, hash, normalize, quantity, writeField } from './rlp/codecs.ts'
import { EMPTY_LIST, type EncodedList, encodeList } from './rlp/encoded-list.ts'
import type { RlpWriter } from './rlp/writer.ts'
import { claimedType } from './transaction.ts'
import { EMPTY_ROOT } from './trie.ts'
import { explainReceipts } from './unknown-forms.ts'

/** What a receipt starts with: a status, or before Byzantium a state root. */
export type OutcomeField = 'status' | 'root'

/** A block's receipts, as `receiptsRoot` commits to them. That root covers no transaction hash: the body has those. */
export interface BlockReceipts {
  readonly encoded: EncodedList
  readonly outcome: OutcomeField
  /** The hashes and addresses that the reply gave. Never served: compared with the body later, to name a liar. */
  readonly claims: readonly ReceiptClaims[]
}

interface Encoding {
  readonly family: Family
  readonly outcome: OutcomeField
  readonly blockBloom: Uint8Array
  /** That of the receipt being written. */
  readonly bloom: Uint8Array
  /** Most addresses and topics recur within a block, and each costs a hash. */
  readonly bitsByValue: Map<unknown, BloomBits>
  misstatedBloom: boolean
}

/** The receipts, when the header shows that there are none and no upstream need be asked. */
export function emptyReceiptsOf({ fields }: BlockHeader): BlockReceipts | undefined {
  return fields.receiptsRoot === EMPTY_ROOT ? { encoded: EMPTY_LIST, outcome: 'status', claims: [] } : undefined
}

/**
 * Checks the reply to `eth_getBlockReceipts`, for a block that has receipts: encodes them with all their logs, and
 * rebuilds `receiptsRoot`. A log that was changed, added or dropped gives another root.
 */
export function verifyReceipts(header: BlockHeader, reply: unknown, rules: ChainRules): Checked<BlockReceipts> {
  const claimed = asFilledList(reply, 'the receipts').map((receipt) => asRecord(receipt, 'a receipt'))
  try {
    return { ...rebuildRoot(header, claimed, rules.family), hasOwnFields: hasOwnFields('receipts', claimed, rules) }
  } catch (error) {
    throw explainReceipts(error, claimed, rules, (some) => rebuildRoot(header, some, rules.family))
  }
}

function rebuildRoot(header: BlockHeader, claimed: readonly Claims[], family: Family): Checked<BlockReceipts> {
  const outcomes = outcomesIn(claimed)
  let misstated: Check | undefined
  for (const outcome of outcomes) {
    const [blockBloom, bloom] = [platform.allocate(BLOOM_SIZE).fill(0), platform.allocate(BLOOM_SIZE)]
    const encoding: Encoding = { family, outcome, blockBloom, bloom, bitsByValue: new Map(), misstatedBloom: false }
    const encoded = encodeList(claimed, (writer, receipt) => writeReceipt(writer, receipt, encoding))
    const bloomHolds = toHex(blockBloom) === header.fields.logsBloom
    misstated = misstatedLogIndex(claimed) ?? (encoding.misstatedBloom || !bloomHolds ? 'logsBloom' : undefined)
    if (orderedRoot(encoded) !== header.fields.receiptsRoot) continue
    if (!bloomHolds)
      throw new UnknownForm('logsBloom', 'a block bloom of another kind', family, { isOutsideRoots: true })
    return {
      value: { encoded, outcome, claims: claimed.map(rememberReceipt) },
      misstated: misstated ?? misstatedReceipt(claimed, header),
    }
  }
  // Reth and Erigon report a status where the trie holds a state root. A header does not say whether it predates
  // Byzantium, but one with a base fee does not.
  if (!misstated && !outcomes.includes('root') && !header.fields.baseFeePerGas) {
    throw new Unverifiable(
      'receiptsRoot',
      'sent receipts that are false, or lack the state roots used before Byzantium',
    )
  }
  throw new Mismatch(misstated ?? 'receiptsRoot')
}

/** Which of `status` and `root` to try. Some nodes send both, one of them made up, and `receiptsRoot` has to decide. */
function outcomesIn(receipts: readonly Claims[]): OutcomeField[] {
  const hasRoots = receipts.every(({ root }) => typeof root === 'string' && root.length === 66)
  // Only 0 and 1 are taken, or a state root could pass as a status: the two would hash the same.
  const isStatus = (status: unknown): boolean =>
    !isAbsent(status) && BigInt(normalize(quantity, status, 'status')) <= 1n
  const hasStatuses = receipts.every(({ status }) => status === '0x1' || isStatus(status))
  if (hasStatuses) return hasRoots ? ['status', 'root'] : ['status']
  if (hasRoots) return ['root']
  throw receipts.some(({ status }) => isAbsent(status))
    ? new Malformed('a quantity', 'status')
    : new Mismatch('receiptsRoot')
}

/** Writes the bloom that the logs give, never the one claimed. */
function writeReceipt(writer: RlpWriter, receipt: Claims, encoding: Encoding): void {
  const type = claimedType(receipt, encoding.family, 'receiptsRoot')
  if (type !== 0) writer.byte(type)
  const mark = writer.openList()
  writeField(writer, encoding.outcome, encoding.outcome === 'root' ? hash : quantity, receipt[encoding.outcome])
  writeField(writer, 'cumulativeGasUsed', quantity, receipt.cumulativeGasUsed)
  const bloomStart = writer.openString(BLOOM_SIZE)
  const bloom = encoding.bloom.fill(0)
  const logsMark = writer.openList()
  for (const log of asList(receipt.logs ?? [], 'logs')) writeLog(writer, asRecord(log, 'a log'), encoding)
  writer.closeList(logsMark)
  for (const [name, codec] of trailerOf(receipt, encoding.family)) writeField(writer, name, codec, receipt[name])
  writer.bytes.set(bloom, bloomStart)
  writer.closeList(mark)
  encoding.misstatedBloom ||= deniesHex(receipt.logsBloom, toHex(bloom))
}

function writeLog(writer: RlpWriter, log: Claims, encoding: Encoding): void {
  const mark = writer.openList()
  writeField(writer, 'address', address, log.address)
  addToBlooms(writer, 20, log.address, encoding)
  const topicsMark = writer.openList()
  for (const topic of asList(log.topics ?? [], 'topics')) {
    writeField(writer, 'topics', hash, topic)
    addToBlooms(writer, 32, topic, encoding)
  }
  writer.closeList(topicsMark)
  writeField(writer, 'data', data, log.data)
  writer.closeList(mark)
}

/** Adds the address or topic that was just written, as the last `size` bytes, to the receipt's and the block's bloom. */
function addToBlooms(
  writer: RlpWriter,
  size: number,
  json: unknown,
  { bitsByValue, blockBloom, bloom }: Encoding,
): void {
  let bits = bitsByValue.get(json)
  if (!bits) {
    bits = bloomBits(writer.view(writer.length - size))
    bitsByValue.set(json, bits)
    addToBloom(blockBloom, bits)
  }
  addToBloom(bloom, bits)
}
