import { secp256k1 } from '@noble/curves/secp256k1.js'
import { keccak_256 } from '@noble/hashes/sha3.js'
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js'
import type { Job, Platform, Timer } from './platform.ts'

/** Plain JavaScript and web standards, for wherever Node is not. */
export const portablePlatform: Platform = {
  allocate: (size: number) => new Uint8Array(size),
  allocateUnpooled: (size: number) => new Uint8Array(size),
  toHex: (bytes: Uint8Array, start: number, end: number) => bytesToHex(bytes.subarray(start, end)),
  fromHex: hexToBytes,
  keccak: keccak_256,
  recoverPublicKey: (signature: Uint8Array, parity: number, digest: Uint8Array) =>
    secp256k1.Signature.fromBytes(signature).addRecoveryBit(parity).recoverPublicKey(digest).toBytes(false),
  queueJob: <Input, Output>(job: Job<Input, Output>, input: Input) => nextTask().then(() => job.run(input)),
  queueDelay: () => 0,
  nextTask,
  unref: (timer: Timer) => timer,
  allowManyListeners: () => {},
}

function nextTask(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve))
}
