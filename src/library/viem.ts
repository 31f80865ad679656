// `verirpc/viem`, wherever Node is not.
import { createClient } from './index.ts'
import type { ClientOptions } from './types.ts'
import { transportOf } from './viem-transport.ts'
import type { VerifiedTransport } from './viem-types.ts'

export type { VerifiedTransport }

/** A viem transport that verifies what the upstreams say. It takes the options of `createClient`. */
export function verified(options: ClientOptions | readonly string[]): VerifiedTransport {
  return transportOf(createClient, options)
}
