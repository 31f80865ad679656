import type { RpcProof } from 'viem'
import { fromHex, type Hex, keccakHex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { asList, asRecord, type Claims, isAbsent } from './claims.ts'
import { stateCoverageOf, ZERO_HASH } from './coverage.ts'
import { type Checked, Malformed, Mismatch, Missing, UnknownForm } from './errors.ts'
import type { ChainRules } from './families/family.ts'
import { proveLeaf, readNodes } from './merkle-proof.ts'
import { type Codec, type DecodedFields, data, hash, normalize, quantity, struct } from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'
import { EMPTY_ROOT } from './trie.ts'

export type AccountFields = Readonly<Pick<RpcProof, 'nonce' | 'balance' | 'storageHash' | 'codeHash'>>
type Slot = Readonly<Pick<RpcProof['storageProof'][number], 'value' | 'proof'>>

/** An account and some of its slots, as `stateRoot` commits to them. */
export type Account = AccountFields & { readonly accountProof: Hex[]; readonly slots: readonly Slot[] }

const EMPTY_CODE_HASH: Hex = '0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470'
/** An account that does not exist, as Geth shows it. */
export const ABSENT: AccountFields = { nonce: '0x0', balance: '0x0', storageHash: ZERO_HASH, codeHash: ZERO_HASH }

/** A few milliseconds of work. */
const KEYS_IN_A_ROW = 16

const account: Codec<DecodedFields> = struct([
  ['nonce', quantity],
  ['balance', quantity],
  ['storageHash', hash],
  ['codeHash', hash],
])

/** Checks the reply to `eth_getProof` for these 32-byte keys. It can take long, so it awaits `pause` now and then. */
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
  // Where the EVM's rules are known, so is the kind of tree.
  const isTreeKnown = rules.certainty === 'strict' || !!rules.hardfork || header.timestamp < (rules.evm?.until ?? 0)
  if (!isTreeKnown && stateRoot !== EMPTY_ROOT && !startsAt(stateRoot, claims.accountProof))
    throw new UnknownForm('stateRoot', 'a state proof of another kind of tree', rules.family)
  const leaf = proveLeaf(stateRoot, address, claims.accountProof, 'stateRoot')
  if (leaf.value && new RlpReader(leaf.value).countItems() !== account.names?.length)
    throw new UnknownForm('stateRoot', 'an account layout', rules.family)
  const fields = leaf.value ? (account.read(new RlpReader(leaf.value)) as AccountFields) : ABSENT
  const storageRoot = leaf.value ? fields.storageHash : EMPTY_ROOT

  const claimedSlots = slotsByKey(claims.storageProof ?? [])
  const slots: Slot[] = []
  let misstatesSlot = false
  for (const key of keys) {
    if (slots.length % KEYS_IN_A_ROW === KEYS_IN_A_ROW - 1) await pause()
    const claimed = claimedSlots.get(BigInt(key))
    if (!claimed && storageRoot !== EMPTY_ROOT) throw new Malformed('a proof for each key', 'storageProof')
    const { value: stored, proof } = proveLeaf(storageRoot, key, claimed?.proof, 'storageRoot')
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

export function hasCode({ codeHash }: AccountFields): boolean {
  return codeHash !== EMPTY_CODE_HASH && codeHash !== ZERO_HASH
}

export function hasStorage({ storageHash }: AccountFields): boolean {
  return storageHash !== EMPTY_ROOT && storageHash !== ZERO_HASH
}

/** Checks the reply to `eth_getCode`, for an account that has code. */
export function verifyCode({ codeHash }: Account, reply: unknown): Hex {
  if (isAbsent(reply) || reply === '0x') throw new Missing()
  const code = normalize(data, reply, 'the code')
  if (keccakHex(fromHex(code)) !== codeHash) throw new Mismatch('codeHash')
  return code
}

/** A proof that starts at the root and breaks off is a lie. One that does not start there may be of another tree. */
function startsAt(root: Hex, claimed: unknown): boolean {
  return readNodes(claimed).some((node) => keccakHex(fromHex(node)) === root)
}

function slotsByKey(claimed: unknown): Map<bigint, Claims> {
  const slots = asList(claimed, 'storageProof').map((slot) => asRecord(slot, 'storageProof'))
  return new Map(slots.map((slot) => [BigInt(normalize(quantity, slot.key, 'key')), slot]))
}

function denies(claim: unknown, truth: Hex): boolean {
  return !isAbsent(claim) && normalize(quantity, claim) !== truth
}
