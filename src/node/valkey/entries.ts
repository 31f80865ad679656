// Version 1 of the shared cache's entries. docs/storage.md describes them.
import type { BlockHeader } from '../../verify/block-header.ts'
import { EMPTY_LIST, type EncodedList, itemsOf } from '../../verify/rlp/encoded-list.ts'
import { RlpReader } from '../../verify/rlp/reader.ts'
import { RlpWriter } from '../../verify/rlp/writer.ts'
import type { BlockParts, StoredPart } from '../../verify/stored.ts'

export type SharedPart = 'body' | 'receipts'

const VERSION = 1
/** Ten times the transactions of any real block. Each costs a hash before the root can show that it is false. */
const MAX_ITEMS = 100_000

export function keyOf(chainId: number, { hash }: BlockHeader, part: SharedPart): string {
  return `verirpc:v${VERSION}:${chainId}:${hash}:${part}`
}

export function writeEntry(content: BlockParts[SharedPart]): Uint8Array {
  const lists: EncodedList[] =
    'encoded' in content ? [content.encoded] : [content.transactions, content.withdrawals ?? EMPTY_LIST]
  const writer = new RlpWriter(lists.reduce((size, { bytes, ends }) => size + bytes.length + 4 * ends.length, 16))
  writer.list(lists, (list) => writer.list(itemsOf(list), (item) => writer.string(item)))
  return writer.view()
}

/** Only takes the entry apart. Nothing in it is true until it has been checked against the header. */
export function readEntry<P extends SharedPart>(part: P, entry: Uint8Array): StoredPart<P> {
  const reader = new RlpReader(entry)
  let count = 0
  const readItem = (): Uint8Array => {
    if (++count > MAX_ITEMS) throw new RangeError('too many items')
    return reader.payload()
  }
  reader.enter()
  return { part, items: reader.list(readItem), withdrawals: part === 'body' ? reader.list(readItem) : [] }
}
