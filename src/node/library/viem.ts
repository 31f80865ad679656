// `verirpc/viem` in Node.

import type { ClientOptions } from '../../library/types.ts'
import { transportOf } from '../../library/viem-transport.ts'
import type { VerifiedTransport } from '../../library/viem-types.ts'
import { createClient } from './index.ts'

export function verified(options: ClientOptions | readonly string[]): VerifiedTransport {
  return transportOf(createClient, options)
}
