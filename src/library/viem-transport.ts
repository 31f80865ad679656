import { type Chain, createTransport, type EIP1193RequestFn, RpcRequestError } from 'viem'
import { optionError, withUpstreams } from './options.ts'
import type { Client, ClientEvents, ClientOptions, ProviderRpcError, RequestArguments } from './types.ts'
import type { VerifiedTransport } from './viem-types.ts'

type Subscribe = NonNullable<ReturnType<VerifiedTransport>['value']>['subscribe']
type CreateClient = (options: ClientOptions) => Client

export function transportOf(createClient: CreateClient, given: ClientOptions | readonly string[]): VerifiedTransport {
  const options = withUpstreams(given)
  // viem's `fallback` makes its transports anew for each request, so the client is kept here.
  const clients = new Map<number | undefined, Client>()
  return ({ chain }: { chain?: Chain | undefined }): ReturnType<VerifiedTransport> => {
    const chainId = options.chainId ?? chain?.id
    if (chain && Number(chainId) !== chain.id) throw optionError('chainId', `is not that of viem's chain, ${chain.id}`)
    const provider =
      clients.get(chainId) ?? createClient(chainId === options.chainId ? options : { ...options, chainId })
    clients.set(chainId, provider)
    const request = (body: RequestArguments): Promise<unknown> =>
      provider.request(body).catch((error: ProviderRpcError) => {
        throw new RpcRequestError({ body: { ...body }, error, url: 'verirpc' })
      })
    return createTransport(
      // viem subscribes only on a transport of this type. The client has made its own retries.
      { key: 'verified', name: 'verirpc', type: 'webSocket', request: request as EIP1193RequestFn, retryCount: 0 },
      { provider, subscribe: subscriberOn(provider, request) },
    )
  }
}

function subscriberOn(provider: Client, request: (body: RequestArguments) => Promise<unknown>): Subscribe {
  return async ({ params, onData, onError }: Parameters<Subscribe>[0]): ReturnType<Subscribe> => {
    const subscriptionId = (await request({ method: 'eth_subscribe', params })) as string
    const onMessage = ({ data }: ClientEvents['message']): void => {
      if (data.subscription === subscriptionId) onData(data)
    }
    const onEnd = (error: ClientEvents['subscriptionError']): void => {
      if (error.data.subscription !== subscriptionId) return
      stopListening()
      onError?.(error)
    }
    const stopListening = (): unknown =>
      provider.removeListener('message', onMessage).removeListener('subscriptionError', onEnd)
    provider.on('message', onMessage).on('subscriptionError', onEnd)
    const unsubscribe = async (): Promise<void> => {
      stopListening()
      // viem does not wait for this, and it fails only if the subscription has ended already.
      await provider.request({ method: 'eth_unsubscribe', params: [subscriptionId] }).catch(() => {})
    }
    return { subscriptionId, unsubscribe }
  }
}
