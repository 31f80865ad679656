// A Merkle-Patricia trie whose keys are known in advance. Each node is written once, in key order, and replaced by its
// hash on the spot: no node objects and no database.
import { type Hex, keccak, keccakHex, toHex } from '../runtime/bytes.ts'
import { RlpWriter } from './rlp/writer.ts'

const EMPTY_STRING = 0x80
/** The hash of an empty string's RLP. */
export const EMPTY_ROOT: Hex = '0x56e81f171bcc55a6ff8345e692c0f86e5b48e01b996cadc001622fb5e363b421'

export interface Trie {
  /** In ascending order, with a hex digit for each nibble. */
  readonly keys: readonly string[]
  valueAt(position: number): Uint8Array
}

interface Build extends Trie {
  readonly writer: RlpWriter
  readonly onNode: ((path: string, node: Uint8Array) => void) | undefined
}

export function trieRoot({ keys, valueAt }: Trie, onNode?: Build['onNode']): Hex {
  if (keys.length === 0) return EMPTY_ROOT
  const writer = new RlpWriter(8 * 1024)
  writeNode({ keys, valueAt, writer, onNode }, 0, keys.length, 0)
  return keccakHex(writer.view())
}

/** The nodes on the key's path, root first. They prove its value, or that it has none. */
export function trieProof(trie: Trie, key: string): Hex[] {
  const nodes: Hex[] = []
  trieRoot(trie, (path, node) => key.startsWith(path) && nodes.unshift(toHex(node)))
  return nodes
}

/** The node for the keys in `[from, to)`, which share their first `depth` nibbles. No key is a prefix of another. */
function writeNode(trie: Build, from: number, to: number, depth: number): void {
  const { writer, keys } = trie
  const first = keys[from] as string
  const last = keys[to - 1] as string
  const mark = writer.openList()
  if (to - from === 1) {
    writePath(writer, first.slice(depth), 'leaf')
    writer.string(trie.valueAt(from))
  } else if (first[depth] === last[depth]) {
    let shared = depth + 1
    while (first[shared] === last[shared]) shared++
    writePath(writer, first.slice(depth, shared), 'extension')
    writeChild(trie, from, to, shared)
  } else {
    writeBranch(trie, from, to, depth)
  }
  writer.closeList(mark)
  trie.onNode?.(first.slice(0, depth), writer.view(mark))
}

function writeBranch(trie: Build, from: number, to: number, depth: number): void {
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
function writeChild(trie: Build, from: number, to: number, depth: number): void {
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
