// The root of a Merkle-Patricia trie whose keys are rlp(0), rlp(1), ... The keys are known in advance, so each node is
// written once, in key order, and replaced by its hash on the spot: no node objects and no database.
import { type Hex, keccak, keccakHex } from '../runtime/bytes.ts'
import { type EncodedList, itemAt } from './rlp/encoded-list.ts'
import { RlpWriter } from './rlp/writer.ts'

const EMPTY_STRING = 0x80
/** The hash of an empty string's RLP. */
export const EMPTY_ROOT: Hex = '0x56e81f171bcc55a6ff8345e692c0f86e5b48e01b996cadc001622fb5e363b421'

interface Trie {
  readonly items: EncodedList
  /** Item indices in the order of their keys. */
  readonly order: readonly number[]
  /** The key of each entry of `order`, a hex digit for each nibble. */
  readonly keys: readonly string[]
  readonly writer: RlpWriter
}

export function orderedRoot(items: EncodedList): Hex {
  const count = items.ends.length
  if (count === 0) return EMPTY_ROOT
  // rlp(0) is 0x80, which sorts after 1 to 127 and before 128.
  const placeOfZero = Math.min(count - 1, 127)
  const order = Array.from({ length: count }, (_, at) => (at < placeOfZero ? at + 1 : at === placeOfZero ? 0 : at))
  const trie: Trie = { items, order, keys: order.map(keyOf), writer: new RlpWriter(8 * 1024) }
  writeNode(trie, 0, count, 0)
  return keccakHex(trie.writer.view())
}

function keyOf(index: number): string {
  if (index === 0) return '80'
  const digits = index.toString(16)
  const padded = digits.length % 2 === 0 ? digits : `0${digits}`
  return index < 0x80 ? padded : `8${padded.length / 2}${padded}`
}

/** The node for the keys in `[from, to)`, which share their first `depth` nibbles. No key is a prefix of another. */
function writeNode(trie: Trie, from: number, to: number, depth: number): void {
  const { writer, keys } = trie
  const first = keys[from] as string
  const last = keys[to - 1] as string
  const mark = writer.openList()
  if (to - from === 1) {
    writePath(writer, first.slice(depth), 'leaf')
    writer.string(itemAt(trie.items, trie.order[from] as number))
  } else if (first[depth] === last[depth]) {
    let shared = depth + 1
    while (first[shared] === last[shared]) shared++
    writePath(writer, first.slice(depth, shared), 'extension')
    writeChild(trie, from, to, shared)
  } else {
    writeBranch(trie, from, to, depth)
  }
  writer.closeList(mark)
}

function writeBranch(trie: Trie, from: number, to: number, depth: number): void {
  let start = from
  for (const nibble of '0123456789abcdef') {
    let end = start
    while (end < to && trie.keys[end]?.[depth] === nibble) end++
    if (end === start) trie.writer.byte(EMPTY_STRING)
    else writeChild(trie, start, end, depth + 1)
    start = end
  }
  trie.writer.byte(EMPTY_STRING)
}

/** A node under 32 bytes stays inside its parent. */
function writeChild(trie: Trie, from: number, to: number, depth: number): void {
  const { writer } = trie
  const start = writer.length
  writeNode(trie, from, to, depth)
  if (writer.length - start < 32) return
  const digest = keccak(writer.view(start))
  writer.length = start
  writer.string(digest)
}

/** Hex-prefix encoding: a flag for the node's kind and the path's parity. */
function writePath(writer: RlpWriter, nibbles: string, kind: 'leaf' | 'extension'): void {
  const flag = kind === 'leaf' ? 2 : 0
  writer.hex(nibbles.length % 2 === 0 ? `${flag}0${nibbles}` : `${flag + 1}${nibbles}`)
}
