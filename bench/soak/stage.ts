// Three providers of the true chain, and the built proxy before them in a process of its own.
import { setTimeout as sleep } from 'node:timers/promises'
import { FakeProvider } from '../../test/support/provider.ts'
import { configFile, type Server, startProxy } from '../rig/rig.ts'
import type { Operator } from './schedule.ts'
import { CACHE_BYTES, MAX_HEAD_AGE_MS, POLL_MS, PROVEN_RANGE, TIMEOUT_MS } from './settings.ts'
import type { Truth } from './truth.ts'

export interface Stage {
  readonly proxy: Server
  readonly operators: readonly Operator[]
  close(): Promise<void>
}

const NAMES: readonly string[] = ['a', 'b', 'c']
const HANDICAP_MS = 5

export async function startProvider(truth: Truth): Promise<FakeProvider> {
  const provider = await FakeProvider.start(truth.nodeOf(truth.chain))
  truth.followers.add(() => {
    provider.node.chain = truth.chain
  })
  return provider
}

export async function startStage(truth: Truth): Promise<Stage> {
  const providers = await Promise.all(NAMES.map(() => startProvider(truth)))
  const chain = {
    upstreams: providers.map(({ url }, index) => ({ name: NAMES[index], url })),
    pollInterval: `${POLL_MS}ms`,
    timeout: `${TIMEOUT_MS}ms`,
    maxHeadAge: `${MAX_HEAD_AGE_MS}ms`,
    logs: { provenRange: PROVEN_RANGE },
  }
  const config = configFile({ urls: [] }, chain, { workers: 1, cache: { maxSize: `${CACHE_BYTES / 1024}KiB` } })
  const proxy = await startProxy(config, ['--expose-gc'])

  let favourite: FakeProvider | undefined
  const operators = providers.map((provider, index): Operator => {
    const name = NAMES[index] as string
    provider.node.intercept(async (_, next) => {
      if (provider !== favourite) await sleep(HANDICAP_MS)
      return next()
    })
    const timesCaught = async (): Promise<number> => {
      const { chains } = (await (await fetch(`${proxy.url}/status`)).json()) as Status
      const { failedChecks, dissents } = chains[0].upstreams[index] as Standing
      return failedChecks + dissents
    }
    const favour = (): void => {
      favourite = provider
    }
    return { name, provider, timesCaught, favour }
  })
  const close = async (): Promise<void> => {
    await proxy.stop()
    await Promise.all(providers.map((provider) => provider.close()))
  }
  return { proxy, operators, close }
}

type Standing = Record<'failedChecks' | 'dissents', number>
type Status = { chains: [{ upstreams: Standing[] }] }
