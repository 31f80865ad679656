// libsecp256k1 signs in constant time. JavaScript does not, and any client can ask for a signature and time it.
import { pointFromScalar, recover, signRecoverable } from 'tiny-secp256k1'
import { fromHex, type Hex, keccakAddress, toHex } from '../runtime/bytes.ts'

const FIRST_V = 27
/** The contract refuses a higher s (EIP-2), so such a signature could not be challenged as it is. */
const MAX_S = 0x7fffffffffffffffffffffffffffffff5d576e7357a4501ddfe92f46681b20a0n

export function addressOf(key: Hex): Hex {
  return keccakAddress((pointFromScalar(fromHex(key), false) as Uint8Array).subarray(1))
}

/** 65 bytes: r, s and v. */
export function sign(digest: Hex, key: Hex): Hex {
  const { signature, recoveryId } = signRecoverable(fromHex(digest), fromHex(key))
  return `${toHex(signature)}${(FIRST_V + recoveryId).toString(16)}`
}

/** Undefined for a signature that the contract would refuse. */
export function signerOf(digest: Hex, signature: Hex): Hex | undefined {
  const bytes = fromHex(signature)
  const parity = (bytes[64] as number) - FIRST_V
  if ((parity !== 0 && parity !== 1) || BigInt(toHex(bytes, 32, 64)) > MAX_S) return undefined
  try {
    const key = recover(fromHex(digest), bytes.subarray(0, 64), parity, false)
    return key ? keccakAddress(key.subarray(1)) : undefined
  } catch {
    return undefined
  }
}
