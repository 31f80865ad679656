// Importing this file makes the core use what Node does faster.
import { setMaxListeners } from 'node:events'
import { setImmediate } from 'node:timers/promises'
import { createKeccak, type IHasher } from 'hash-wasm'
import { type Platform, type Timer, usePlatform } from '../runtime/platform.ts'
import { queueDelay, queueJob } from './job-queue.ts'
import { recoverPublicKey } from './secp256k1.ts'

// WASM, because most inputs are a few dozen bytes, where crossing into a native addon costs more than the hash.
const hasher: IHasher = await createKeccak(256)
/** Reused, since wrapping a digest in a new `Buffer` moves it off the heap, which costs as much as a short hash. */
const scratch: Buffer = Buffer.alloc(256)

function asBuffer(bytes: Uint8Array): Buffer {
  if (bytes instanceof Buffer) return bytes
  if (bytes.length > scratch.length) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  scratch.set(bytes)
  return scratch
}

const nodePlatform: Platform = {
  allocate: Buffer.allocUnsafe,
  allocateUnpooled: Buffer.allocUnsafeSlow,
  toHex: (bytes: Uint8Array, start: number, end: number) =>
    asBuffer(bytes).toString('hex', start, Math.min(end, bytes.length)),
  fromHex: (digits: string) => Buffer.from(digits, 'hex'),
  // Node reads only the low byte of a character, so text that is not ASCII could pass for hex.
  writeHex: (digits: string, target: Uint8Array, at: number) =>
    Buffer.byteLength(digits) === digits.length && 2 * (target as Buffer).write(digits, at, 'hex') === digits.length,
  keccak: (bytes: Uint8Array) => hasher.init().update(bytes).digest('binary'),
  recoverPublicKey,
  queueJob,
  queueDelay,
  nextTask: () => setImmediate(),
  setTimeout: (callback: () => void, ms: number) => setTimeout(callback, ms),
  unref: (timer: Timer) => timer.unref(),
  allowManyListeners: (signal: EventTarget) => setMaxListeners(0, signal),
}

usePlatform(nodePlatform)
