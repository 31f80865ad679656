// Several providers of one synthetic chain, with the proxy in front of them.
import { setTimeout as sleep } from 'node:timers/promises'
import { onTestFinished } from 'vitest'
import { addressOf, type BlockSpec, bytesOf, hashOf, type MadeBlock, tipOf } from './chain.ts'
import { FakeProvider, type Method } from './provider.ts'
import { chainOver, eventually, startProxy } from './proxy.ts'

export const TOKEN = addressOf('token')
export const TRANSFER = hashOf('Transfer')

/** Two transactions and three logs, two of them the token's. */
export function busy(number: number): BlockSpec {
  const transfer = (part: string) => ({
    address: TOKEN,
    topics: [TRANSFER, hashOf(part)],
    data: bytesOf(part + number, 32),
  })
  return {
    transactions: [{ logs: [transfer('first'), { topics: [hashOf('other')] }] }, { logs: [transfer('second')] }],
  }
}

export function logsIn(blocks: readonly MadeBlock[]) {
  return blocks.flatMap(({ receipts }) => receipts.flatMap(({ logs }) => logs))
}

export const hashOfTip = (chain: readonly MadeBlock[]) => tipOf(chain).block.hash

export interface WorldOptions {
  /** One for each provider; three separate ones by default. */
  operators?: readonly string[]
  settings?: object
  server?: object
  evidence?: object
  attest?: object
  finalityDepth?: number
  prepare?: (providers: Providers) => unknown
  /** Whether to wait until the proxy is ready. */
  waits?: boolean
}

type Providers = [FakeProvider, FakeProvider, FakeProvider, FakeProvider, FakeProvider]

export async function startWorld(chain: readonly MadeBlock[], options: WorldOptions = {}) {
  const { operators = ['one', 'two', 'three'], settings, finalityDepth = 10, prepare, waits = true } = options
  const providers = (await Promise.all(operators.map(() => FakeProvider.start(chain, { finalityDepth })))) as Providers
  for (const provider of providers) onTestFinished(() => provider.close())
  prepare?.(providers)
  // The first is the one that tests make lie, so it must be asked first however busy the machine is.
  const upstreams = providers.map(({ url }, index) => ({
    url,
    operator: operators[index],
    priority: Number(index === 0),
  }))
  const proxy = await startProxy({
    chains: [chainOver(upstreams, settings)],
    server: options.server,
    evidence: options.evidence,
    attest: options.attest,
  })
  if (waits) await proxy.ready()
  return { proxy, providers, upstreams }
}

export function move(chain: readonly MadeBlock[], ...providers: FakeProvider[]): void {
  for (const provider of providers) provider.node.chain = chain
}

/** So that the others answer first. */
export function slowDown(...providers: FakeProvider[]): void {
  for (const provider of providers) delay(30, provider)
}

export function delay(ms: number, { node }: FakeProvider): void {
  node.intercept((_, next) => sleep(ms).then(() => next()))
}

/** Gives every provider this answer to a method. An error is thrown. */
export function teach(method: string, answer: unknown, ...providers: FakeProvider[]): void {
  const give = typeof answer === 'function' ? answer : () => (answer instanceof Error ? Promise.reject(answer) : answer)
  for (const { node } of providers) node.methods[method] = give as Method
}

/** Resolves once each provider has been asked for its tip several more times, so that the proxy has had its chance. */
export async function afterPolls(providers: readonly FakeProvider[], count = 5): Promise<void> {
  const polls = ({ node }: FakeProvider) => node.calls.filter(({ params }) => params[0] === 'latest').length
  const targets = providers.map((provider) => polls(provider) + count)
  await eventually(() => {
    if (providers.some((provider, index) => polls(provider) < (targets[index] as number))) throw new Error('not polled')
  })
}
