// `verirpc`, wherever Node is not.
import { portablePlatform } from '../runtime/portable.ts'
import { createClientIn } from './create-client.ts'
import type { Client, ClientOptions } from './types.ts'
import { webNetwork } from './web-network.ts'

export type {
  Client,
  ClientEvents,
  ClientOptions,
  ClientStorage,
  Lie,
  ProviderRpcError,
  RequestArguments,
  Status,
  VerifiedAnswer,
} from './types.ts'

/** An EIP-1193 provider that verifies what the upstreams say. It takes the options of one chain, or just its URLs. */
export function createClient(options: ClientOptions | readonly string[]): Client {
  return createClientIn({ platform: portablePlatform, network: webNetwork }, options)
}
