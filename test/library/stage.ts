// A library's client over three providers of one synthetic chain. Provider a is asked first.
import { onTestFinished } from 'vitest'
import { createClient as onTheWeb } from '../../src/library/index.ts'
import { createClient as inNode } from '../../src/node/library/index.ts'
import type { MadeBlock } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, type Json } from '../support/proxy.ts'

export const ENTRIES = [
  { entry: 'Node', createClient: inNode },
  { entry: 'the web', createClient: onTheWeb },
]

export async function startProviders(chain: readonly MadeBlock[], settings: object = {}) {
  const start = () => FakeProvider.start(chain, { finalityDepth: 10 })
  const providers = await Promise.all([start(), start(), start()])
  for (const provider of providers) onTestFinished(() => provider.close())
  const upstreams = providers.map(({ url }, index) => ({ url, priority: Number(index === 0) }))
  return { providers, options: chainOver(upstreams, settings) as Json }
}

export function open(options: Json, createClient = inNode) {
  const client = createClient(options)
  onTestFinished(() => client.close())
  const heard = (event: string) => {
    const values: Json[] = []
    client.on(event, (value) => values.push(value))
    return values
  }
  const call = (method: string, ...params: unknown[]) => client.request({ method, params })
  const failureOf = (method: string, ...params: unknown[]) =>
    call(method, ...params).then(
      () => undefined,
      (error) => error,
    )
  return { client, heard, call, failureOf }
}
