// The tries of a block's lists, whose keys are rlp(0), rlp(1), ...
import type { Hex } from '../runtime/bytes.ts'
import { type EncodedList, itemAt } from './rlp/encoded-list.ts'
import { type Trie, trieProof, trieRoot } from './trie.ts'

export function orderedRoot(items: EncodedList): Hex {
  return trieRoot(trieOf(items))
}

/** For an index past the end, it proves that there is no such item. */
export function orderedProof(items: EncodedList, index: number): Hex[] {
  return trieProof(trieOf(items), keyOf(index))
}

function trieOf(items: EncodedList): Trie {
  const count = items.ends.length
  // rlp(0) is 0x80, which sorts after 1 to 127 and before 128.
  const placeOfZero = Math.min(count - 1, 127)
  const order = Array.from({ length: count }, (_, at) => (at < placeOfZero ? at + 1 : at === placeOfZero ? 0 : at))
  return { keys: order.map(keyOf), valueAt: (at: number): Uint8Array => itemAt(items, order[at] as number) }
}

function keyOf(index: number): string {
  if (index === 0) return '80'
  const digits = index.toString(16)
  const padded = digits.length % 2 === 0 ? digits : `0${digits}`
  return index < 0x80 ? padded : `8${padded.length / 2}${padded}`
}
