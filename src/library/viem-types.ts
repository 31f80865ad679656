import type { Transport } from 'viem'
import type { Client, ClientEvents, ProviderRpcError } from './types.ts'

/** What viem's `watch` actions call. */
type Subscribe = (args: {
  readonly params: readonly unknown[]
  onData(data: ClientEvents['message']['data']): void
  onError?(error: ProviderRpcError): void
}) => Promise<{ readonly subscriptionId: string; unsubscribe(): Promise<void> }>

export type VerifiedTransport = Transport<'webSocket', { provider: Client; subscribe: Subscribe }>
