import { type ChainClient, createChainClient } from '../client.ts'
import type { About } from '../rpc/answer.ts'
import { type RpcError, refusalError, toRpcError } from '../rpc/errors.ts'
import { unlessAborted } from '../runtime/async.ts'
import { type Platform, usePlatform } from '../runtime/platform.ts'
import { withDeadline } from '../runtime/request.ts'
import type { Network } from '../upstream/transports/network.ts'
import { Emitter } from './emitter.ts'
import { CLOSED, DISCONNECTED, providerError } from './errors.ts'
import { hostOn } from './host.ts'
import { keepAlive } from './keep-alive.ts'
import { Monitor } from './monitor.ts'
import { parseOptions } from './options.ts'
import { readRequest } from './read-request.ts'
import { openStorage } from './storage.ts'
import { EmittedSubscriptions } from './subscriptions.ts'
import type {
  Client,
  ClientOptions,
  ClientStorage,
  ProviderRpcError,
  RequestArguments,
  Status,
  VerifiedAnswer,
} from './types.ts'

const NOT_LOADED = "the light client's code could not be loaded"

/** What differs between Node and the web. */
export interface Environment {
  readonly platform: Platform
  readonly network: Network
}

/** One chain as an EIP-1193 provider. It makes no call before the first request or listener. */
export function createClientIn({ platform, network }: Environment, options: ClientOptions | readonly string[]): Client {
  const { chain: config, cacheSize, storage } = parseOptions(options)
  usePlatform(platform)
  const emitter = new Emitter()
  const subscriptions = new EmittedSubscriptions(emitter)
  const monitor: Monitor = new Monitor(config, emitter, () => chain.status())
  const chain = createChainClient(config, hostOn(network, cacheSize, monitor.log))
  let started: Promise<void> | undefined
  const start = (): Promise<void> => {
    started ??= startChain(chain, storage)
    return started
  }

  async function requestVerified<Result>(args: RequestArguments): Promise<VerifiedAnswer<Result>> {
    const release = keepAlive()
    try {
      const { method, params } = readRequest(args)
      await unlessAborted(start(), chain.closing)
      const answer = await withDeadline(
        config.timeout,
        (request) => chain.call(method, params, request, subscriptions),
        chain.closing,
      )
      chain.closing.throwIfAborted()
      return { result: JSON.parse(answer.text), assurance: answer.assurance, ...basisAndBlock(chain, answer) }
    } catch (thrown) {
      if (!chain.closing.aborted) throw errorFor(chain, toRpcError(thrown, args?.method, chain.log), thrown)
      // This call may have subscribed after `close`.
      subscriptions.close()
      throw providerError(CLOSED, { code: DISCONNECTED })
    } finally {
      release()
    }
  }

  const client: Client = {
    // web3.js takes only an `async` function for an EIP-1193 provider's.
    request: async <Result>(args: RequestArguments): Promise<Result> => (await requestVerified<Result>(args)).result,
    requestVerified,
    on(event: string, listener: (value: never) => void): Client {
      emitter.add(event, listener)
      // A failure is among the warnings, and each request rejects with it.
      start().catch(() => {})
      return client
    },
    removeListener(event: string, listener: (value: never) => void): Client {
      emitter.remove(event, listener)
      return client
    },
    status: (): Status => monitor.status(),
    close(): Promise<void> {
      subscriptions.close()
      monitor.close()
      return chain.close()
    },
  }
  return client
}

async function startChain(chain: ChainClient, storage: ClientStorage | undefined): Promise<void> {
  const { config, upstreams, consensus, log, closing } = chain
  if (storage && config.anchor)
    consensus.canonical.store = await openStorage(storage, config.chainId as number, upstreams.timeouts.attempt, log)
  if (closing.aborted) return
  await chain.start().catch((error: unknown) => {
    log.error(NOT_LOADED)
    throw Object.assign(refusalError(NOT_LOADED, 'internal'), { cause: error })
  })
}

function basisAndBlock(chain: ChainClient, about: About): Pick<VerifiedAnswer, 'basis' | 'block'> {
  const { block } = about
  return { basis: chain.basisOf(about), block: block && { number: block.number, hash: block.hash } }
}

/** There is no log to tell of a fault in verirpc, so that is given as the `cause`. */
function errorFor(chain: ChainClient, error: RpcError, thrown: unknown): ProviderRpcError {
  const { code, message, data, assurance } = error
  const isFault = error !== thrown && (data as { reason?: string } | undefined)?.reason === 'internal'
  const cause = isFault ? thrown : error.cause
  return providerError(isFault ? 'no verified answer: a fault in verirpc, which is in `cause`' : message, {
    code,
    ...(data !== undefined && { data }),
    ...(assurance && { assurance, ...basisAndBlock(chain, error) }),
    ...(cause !== undefined && { cause }),
  })
}
