// EIP-7928's block access list: every account and slot that a block touched, and what each transaction left there.
import { type Hex, keccakHex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { asList, asPresent, type Claims } from './claims.ts'
import { Mismatch, Missing } from './errors.ts'
import { address, type Codec, type DecodedFields, data, type Field, listOf, quantity, struct } from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'
import { RlpWriter } from './rlp/writer.ts'

/** Hashed as a quantity, and shown as 32 bytes. */
const word: Codec<Hex> = {
  write: quantity.write,
  read: (reader: RlpReader): Hex => `0x${reader.quantity().slice(2).padStart(64, '0')}`,
}

/** Nodes may leave out a list that is empty. */
function optionalList(name: string, item: Codec): Field {
  return [name, listOf(item), (claims: Claims): unknown => claims[name] ?? []]
}

function change(value: Field): Codec {
  return struct([['index', quantity], value])
}

const accessList: Codec<DecodedFields[]> = listOf(
  struct([
    ['address', address],
    optionalList('storageChanges', struct([['key', word], optionalList('changes', change(['value', word]))])),
    optionalList('storageReads', word),
    optionalList('balanceChanges', change(['value', quantity])),
    optionalList('nonceChanges', change(['value', quantity])),
    optionalList('codeChanges', change(['code', data])),
  ]),
)

/** Checks the reply to `eth_getBlockAccessList`, and returns the list as it is hashed. */
export function verifyAccessList({ fields }: BlockHeader, reply: unknown): Uint8Array {
  const writer = new RlpWriter()
  accessList.write(writer, asPresent(reply))
  if (keccakHex(writer.view()) === fields.blockAccessListHash) return writer.copy()
  // Geth gives an empty list for one that it does not have.
  throw asList(reply).length === 0 ? new Missing() : new Mismatch('blockAccessListHash')
}

export function readAccessList(encoded: Uint8Array): DecodedFields[] {
  return accessList.read(new RlpReader(encoded))
}
