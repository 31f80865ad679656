// What the core needs from the place where it runs. `portable.ts` supplies it anywhere, and `node/platform.ts` faster.

export type Timer = ReturnType<typeof setTimeout>

/** `begin` starts work on a reply, and `finish` continues work that has begun. */
export type Stage = 'begin' | 'finish'

export interface Platform {
  /** The bytes may hold anything, and may share their memory with other arrays. */
  allocate(size: number): Uint8Array
  /** In memory of its own, so that a cached value keeps no larger buffer alive. */
  allocateUnpooled(size: number): Uint8Array
  /** These three take or give hex digits without `0x`. `writeHex` returns false unless all of them are hex. */
  toHex(bytes: Uint8Array, start: number, end: number): string
  fromHex(digits: string): Uint8Array
  writeHex?(digits: string, target: Uint8Array, at: number): boolean
  keccak(bytes: Uint8Array): Uint8Array
  /** From the 64 bytes of `r` and `s`, to an uncompressed key that the next call may overwrite. Throws if there is none. */
  recoverPublicKey(signature: Uint8Array, parity: number, digest: Uint8Array): Uint8Array
  /** Lets other requests run before a step of a few milliseconds. */
  schedule(stage: Stage): Promise<void>
  /** How long a reply that arrives now waits for such steps before it is read. */
  schedulingDelay(): number
  /** Resolves in the next pass of the event loop. */
  nextTask(): Promise<void>
  /** Keeps a timer from holding the process open. */
  unref(timer: Timer): Timer
  /** Turns off the warning about a signal with many listeners. */
  allowManyListeners(signal: EventTarget): void
}

/** An entry point sets it before it uses anything else. */
export let platform: Platform

export function usePlatform(chosen: Platform): void {
  platform = chosen
}

/** A step over this many transactions or logs takes too little time to be worth scheduling. */
const FEW_ITEMS = 32

export function scheduleFor(items: number, stage: Stage = 'finish'): Promise<void> | undefined {
  return items > FEW_ITEMS ? platform.schedule(stage) : undefined
}

/** Runs a generator to its end, and lets other requests run at each `yield`. */
export async function runInSteps<T>(steps: Generator<void, T>): Promise<T> {
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value
    await platform.schedule('finish')
  }
}
