// A proof of one key in a Merkle Patricia trie: the nodes on its path from the root.
import { fromHex, type Hex, keccakHex, toHex } from '../runtime/bytes.ts'
import { type Check, Malformed, Mismatch } from './errors.ts'
import { data, listOf, normalize } from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'
import { EMPTY_ROOT } from './trie.ts'

/** A path has 64 nibbles, so no proof needs more nodes. */
const MAX_NODES = 65
const BRANCH_ITEMS = 17
/** RLP's first byte for the empty string, and for a list. */
const EMPTY = 0x80
const LIST = 0xc0

export interface Leaf {
  /** Absent where the proof shows that the key is not in the trie. */
  readonly value: Uint8Array | undefined
  /** The nodes on the path, and nothing else that the upstream put among them. */
  readonly proof: Hex[]
}

/** Follows keccak(key) down from `root`. A proof that stops short proves nothing, not even absence. */
export function proveLeaf(root: Hex, key: Hex, claimed: unknown, check: 'stateRoot' | 'storageRoot'): Leaf {
  if (root === EMPTY_ROOT) return { value: undefined, proof: [] }
  const byHash = new Map(readNodes(claimed).map((node) => [keccakHex(fromHex(node)), node]))
  const proof: Hex[] = []
  const nodeWith = (hash: Hex): Uint8Array => {
    const node = byHash.get(hash)
    if (!node) throw new Mismatch(check)
    proof.push(node)
    return fromHex(node)
  }

  let path = keccakHex(fromHex(key)).slice(2)
  for (let node = nodeWith(root); ; ) {
    const reader = new RlpReader(node)
    const items = reader.list(() => reader.item())
    // Under a forged root, a node that another verifier reads otherwise could get a signed answer slashed.
    if (reader.at !== node.length || (items.length !== BRANCH_ITEMS && items.length !== 2)) throw new Mismatch(check)
    const { nibbles, isLeaf } = items.length === 2 ? partOf(items[0] as Uint8Array, check) : { nibbles: path.charAt(0) }
    const child = items[items.length === 2 ? 1 : Number.parseInt(nibbles, 16)]
    if (!child || (isLeaf && nibbles.length !== path.length)) throw new Mismatch(check)
    if (!path.startsWith(nibbles) || child[0] === EMPTY) return { value: undefined, proof }
    if (isLeaf) return { value: new RlpReader(child).payload(), proof }
    path = path.slice(nibbles.length)
    // A node shorter than a hash is embedded in its parent.
    node = (child[0] as number) >= LIST ? child : nodeWith(toHex(new RlpReader(child).payload()))
  }
}

export function readNodes(claimed: unknown): Hex[] {
  if (!Array.isArray(claimed) || claimed.length > MAX_NODES) throw new Malformed('a list of trie nodes', 'a proof')
  return normalize(listOf(data), claimed, 'a proof')
}

/** The part of the path that a leaf or an extension holds. Its first nibble says which it is, and whether it is padded. */
function partOf(item: Uint8Array, check: Check): { nibbles: string; isLeaf?: boolean } {
  const digits = new RlpReader(item).data().slice(2)
  const flags = Number.parseInt(digits.charAt(0), 16)
  if (!(flags <= 3)) throw new Mismatch(check)
  return { nibbles: digits.slice(flags & 1 ? 1 : 2), isLeaf: flags >= 2 }
}
