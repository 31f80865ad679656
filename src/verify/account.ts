import type { RpcProof } from 'viem'
import { fromHex, type Hex, keccak, keccakHex, toHex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { asList, asRecord, type Claims, isAbsent } from './claims.ts'
import { stateCoverageOf, ZERO_HASH } from './coverage.ts'
import { type Checked, Malformed, Mismatch, Missing, UnknownForm } from './errors.ts'
import type { ChainRules } from './families/family.ts'
import { EMPTY_ROOT } from './ordered-root.ts'
import { type Codec, type DecodedFields, data, hash, listOf, normalize, quantity, struct } from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'

type AccountFields = Readonly<Pick<RpcProof, 'nonce' | 'balance' | 'storageHash' | 'codeHash'>>
type Slot = Readonly<Pick<RpcProof['storageProof'][number], 'value' | 'proof'>>

/** An account and some of its slots, as `stateRoot` commits to them. */
export type Account = AccountFields & { readonly accountProof: Hex[]; readonly slots: readonly Slot[] }

const EMPTY_CODE_HASH: Hex = '0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470'
/** An account that does not exist, as Geth shows it. */
const ABSENT: AccountFields = { nonce: '0x0', balance: '0x0', storageHash: ZERO_HASH, codeHash: ZERO_HASH }

const account: Codec<DecodedFields> = struct([
  ['nonce', quantity],
  ['balance', quantity],
  ['storageHash', hash],
  ['codeHash', hash],
])

/** Checks the reply to `eth_getProof` for these 32-byte keys. It can take long, so it awaits `pause` between keys. */
export async function verifyAccount(
  header: BlockHeader,
  address: Hex,
  keys: readonly Hex[],
  reply: unknown,
  rules: ChainRules,
  pause: () => Promise<void>,
): Promise<Checked<Account>> {
  if (isAbsent(reply)) throw new Missing()
  const claims = asRecord(reply, 'the proof')
  const { stateRoot } = header.fields
  const leaf = await proveLeaf(stateRoot, address, claims.accountProof, 'stateRoot').catch((error: unknown) => {
    if (rules.certainty === 'strict' || !(error instanceof Mismatch) || startsAt(stateRoot, claims.accountProof))
      throw error
    throw new UnknownForm('stateRoot', 'a state proof of another kind of tree', rules.family)
  })
  if (leaf.value && new RlpReader(leaf.value).countItems() !== account.names?.length)
    throw new UnknownForm('stateRoot', 'an account layout', rules.family)
  const fields = leaf.value ? (account.read(new RlpReader(leaf.value)) as AccountFields) : ABSENT
  const storageRoot = leaf.value ? fields.storageHash : EMPTY_ROOT

  const claimedSlots = slotsByKey(claims.storageProof ?? [])
  const slots: Slot[] = []
  let misstatesSlot = false
  for (const key of keys) {
    if (slots.length > 0) await pause()
    const claimed = claimedSlots.get(BigInt(key))
    if (!claimed && storageRoot !== EMPTY_ROOT) throw new Malformed('a proof for each key', 'storageProof')
    const { value: stored, proof } = await proveLeaf(storageRoot, key, claimed?.proof, 'storageRoot')
    const value = stored ? new RlpReader(stored).quantity() : '0x0'
    misstatesSlot ||= denies(claimed?.value, value)
    slots.push({ value, proof })
  }
  const holdsBalance = rules.certainty !== 'unknown' && stateCoverageOf(header, rules) === 'all'
  const misstatesAccount =
    (holdsBalance && denies(claims.balance, fields.balance)) || denies(claims.nonce, fields.nonce)
  return {
    value: { ...fields, accountProof: leaf.proof, slots },
    misstated: misstatesAccount ? 'stateRoot' : misstatesSlot ? 'storageRoot' : undefined,
  }
}

export function hasCode({ codeHash }: Account): boolean {
  return codeHash !== EMPTY_CODE_HASH && codeHash !== ZERO_HASH
}

/** Checks the reply to `eth_getCode`, for an account that has code. */
export function verifyCode({ codeHash }: Account, reply: unknown): Hex {
  if (isAbsent(reply) || reply === '0x') throw new Missing()
  const code = normalize(data, reply, 'the code')
  if (keccakHex(fromHex(code)) !== codeHash) throw new Mismatch('codeHash')
  return code
}

/** Whether one of these nodes, which are well-formed, is the root's. A proof that starts there and breaks off is a lie. */
function startsAt(root: Hex, nodes: unknown): boolean {
  return (nodes as Hex[]).some((node) => keccakHex(fromHex(node)) === root)
}

function slotsByKey(claimed: unknown): Map<bigint, Claims> {
  const slots = asList(claimed, 'storageProof').map((slot) => asRecord(slot, 'storageProof'))
  return new Map(slots.map((slot) => [BigInt(normalize(quantity, slot.key, 'key')), slot]))
}

function denies(claim: unknown, truth: Hex): boolean {
  return !isAbsent(claim) && normalize(quantity, claim) !== truth
}

/** A path has 64 nibbles, so no proof needs more nodes. */
const MAX_NODES = 65
const HASH_SIZE = 32

interface Leaf {
  /** Absent where the proof shows that the key is not in the trie. */
  readonly value: Uint8Array | undefined
  /** The nodes on the path, and nothing else that the upstream put among them. */
  readonly proof: Hex[]
}

/** Follows keccak(key) down from `root`. A proof that stops short proves nothing, not even absence. */
export async function proveLeaf(
  root: Hex,
  key: Hex,
  claimed: unknown,
  check: 'stateRoot' | 'storageRoot',
): Promise<Leaf> {
  if (root === EMPTY_ROOT) return { value: undefined, proof: [] }
  if (!Array.isArray(claimed) || claimed.length > MAX_NODES) throw new Malformed('a list of trie nodes', 'a proof')
  const nodes = normalize(listOf(data), claimed, 'a proof').map(fromHex)
  // Loaded on first use, since it is slow to load and indexers never need it.
  const { Trie } = await import('@ethereumjs/trie')
  const trie = new Trie({ useKeyHashingFunction: keccak })
  await trie.updateFromProof(nodes)
  trie.root(fromHex(root))
  const { node, stack } = await trie.findPath(keccak(fromHex(key)), true).catch(() => {
    throw new Mismatch(check)
  })
  // A node shorter than a hash is embedded in its parent.
  const path = stack.map((step) => step.serialize()).filter(({ length }, depth) => depth === 0 || length >= HASH_SIZE)
  return { value: node?.value() ?? undefined, proof: path.map((step) => toHex(step)) }
}
