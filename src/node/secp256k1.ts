// libsecp256k1, as a native addon or else as WASM. The `secp256k1` package's own fallback is JavaScript, and far slower.
import { createRequire } from 'node:module'
import type * as Addon from 'secp256k1'
import type { Platform } from '../runtime/platform.ts'

const addon: typeof Addon | undefined = loadAddon()
const publicKey: Buffer = Buffer.alloc(65)

/** For the log and `verirpc check`. */
export const SECP256K1_WARNINGS: readonly string[] = addon
  ? []
  : [
      'the secp256k1 addon did not load, so senders are recovered in WASM, which is slower. To build it, install a C++ compiler and run `npm rebuild secp256k1`',
    ]

export const recoverPublicKey: Platform['recoverPublicKey'] = addon
  ? (signature: Uint8Array, parity: number, digest: Uint8Array): Uint8Array =>
      addon.ecdsaRecover(signature, parity, digest, false, publicKey)
  : await loadWasm()

function loadAddon(): typeof Addon | undefined {
  try {
    return createRequire(import.meta.url)('secp256k1/bindings')
  } catch {
    return undefined
  }
}

export async function loadWasm(): Promise<Platform['recoverPublicKey']> {
  const { recover } = await import('tiny-secp256k1')
  return (signature: Uint8Array, parity: number, digest: Uint8Array): Uint8Array => {
    const key = recover(digest, signature, parity as 0 | 1, false)
    if (!key) throw new RangeError('no key has this signature')
    return key
  }
}
