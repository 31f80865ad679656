// A world state in real tries, and the state methods of a node that holds it.
import { RLP } from '@ethereumjs/rlp'
import { Trie } from '@ethereumjs/trie'
import { bytesToHex, type Hex, hexToBytes, keccak256, numberToHex, pad, zeroHash } from 'viem'

export interface AccountSpec {
  balance?: bigint
  nonce?: bigint
  code?: Hex
  /** By the slot's number, in decimal. */
  storage?: Record<string, bigint>
  /** What the leaf holds in place of the balance. */
  held?: bigint[]
}

export async function makeState(accounts: Record<Hex, AccountSpec>) {
  const state = new Trie({ useKeyHashing: true })
  const storages = new Map<string, Trie>()
  for (const [address, { balance = 0n, nonce = 0n, code = '0x', storage = {}, held = [balance] }] of Object.entries(
    accounts,
  )) {
    const trie = new Trie({ useKeyHashing: true })
    for (const [slot, value] of Object.entries(storage)) await trie.put(keyOf(slot), RLP.encode(value))
    storages.set(address, trie)
    await state.put(hexToBytes(address as Hex), RLP.encode([nonce, ...held, trie.root(), keccak256(code)]))
  }
  const proofIn = async (trie: Trie | undefined, key: Uint8Array) =>
    ((await trie?.createProof(key)) ?? [])
      .filter((node, depth) => depth === 0 || node.length >= 32)
      .map((node) => bytesToHex(node))
  const slotOf = (address: Hex, key: string) => accounts[address]?.storage?.[`${BigInt(key)}`] ?? 0n
  const methods = {
    eth_getBalance: (address: Hex) => numberToHex(accounts[address]?.balance ?? 0),
    eth_getTransactionCount: (address: Hex) => numberToHex(accounts[address]?.nonce ?? 0),
    eth_getCode: (address: Hex) => accounts[address]?.code ?? '0x',
    eth_getStorageAt: (address: Hex, key: Hex) => pad(numberToHex(slotOf(address, key))),
    eth_getProof: async (address: Hex, keys: Hex[]) => {
      const storage = storages.get(address)
      const slot = async (key: Hex) => ({
        key,
        value: numberToHex(slotOf(address, key)),
        proof: await proofIn(storage, keyOf(key)),
      })
      return {
        address,
        accountProof: await proofIn(state, hexToBytes(address)),
        balance: methods.eth_getBalance(address),
        nonce: methods.eth_getTransactionCount(address),
        codeHash: storage ? keccak256(methods.eth_getCode(address)) : zeroHash,
        storageHash: storage ? bytesToHex(storage.root()) : zeroHash,
        storageProof: await Promise.all(keys.map(slot)),
      }
    },
  }
  return { stateRoot: bytesToHex(state.root()), methods }
}

function keyOf(slot: string): Uint8Array {
  return hexToBytes(pad(numberToHex(BigInt(slot))))
}
