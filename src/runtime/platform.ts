// What the core needs from the place where it runs. `portable.ts` supplies it anywhere, and `node/platform.ts` faster.

export type Timer = ReturnType<typeof setTimeout>

/** Its input and output must be plain data: a copy for another thread keeps no function and no private field. */
export interface Job<Input, Output> {
  readonly name: string
  /** `begin` starts work on a block, and `finish` continues it. `evm` may take seconds, and yields its thread meanwhile. */
  readonly stage: 'begin' | 'finish' | 'evm'
  run(input: Input): Output | Promise<Output>
}

export interface JobOptions {
  /** The bytes that it works through. */
  readonly size: number
  /** Bytes of the input that nothing else uses. They are moved to the other thread, and not copied. */
  readonly transfer?: Uint8Array | undefined
  /** For the EVM: the time by which the job ends of its own accord. */
  readonly timeMs?: number | undefined
  /** The job is dropped if this aborts while it waits. */
  readonly signal?: AbortSignal | undefined
}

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
  /** Runs a job without holding up other requests for long. */
  queueJob<Input, Output>(job: Job<Input, Output>, input: Input, options: JobOptions): Promise<Output>
  /** How long a reply that arrives now waits for its job. */
  queueDelay(): number
  /** Resolves in the next pass of the event loop. */
  nextTask(): Promise<void>
  /** In the library it does not hold the process open, since the work goes on when nobody waits for it. */
  setTimeout(callback: () => void, ms: number): Timer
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
