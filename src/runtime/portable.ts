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
  setTimeout: (callback: () => void, ms: number) => setTimeout(callback, ms),
  unref: (timer: Timer) => timer,
  allowManyListeners: () => {},
}

/** By a message, since a hidden tab runs one timer a second at most. */
function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel()
  port2.postMessage(undefined)
  return new Promise<void>((resolve) => {
    port1.addEventListener('message', () => resolve())
    port1.start()
  }).then(() => port1.close())
}
