import type { ProviderRpcError } from './types.ts'

export const CLOSED = 'the client is closed'

/** EIP-1193's code for a request to a provider that is disconnected. */
export const DISCONNECTED = 4900
/** The `disconnect` event takes the codes of a WebSocket's close. */
export const NORMAL_CLOSURE = 1000
export const TRY_AGAIN_LATER = 1013

/** A plain error, so that nothing of the core's is reachable from it. */
export function providerError<Fields extends Omit<ProviderRpcError, 'name' | 'message'>>(
  message: string,
  fields: Fields,
): ProviderRpcError & Fields {
  return Object.assign(new Error(message), { name: 'ProviderRpcError' }, fields)
}
