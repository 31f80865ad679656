import { expect, vi } from 'vitest'
import type { Json } from '../support/proxy.ts'

/** Long enough for a tool's own pauses between retries, on a busy machine. */
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 45_000, interval: 50 })

export const failureOf = (work: Promise<unknown>): Promise<Json> => work.then(expect.unreachable, (error) => error)
