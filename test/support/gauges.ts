import { expect } from 'vitest'
import { eventually, type TestProxy } from './proxy.ts'

/** Neither viem nor ethers says when it has begun to watch, or ceased to. */
export function untilCounted(proxy: TestProxy, gauge: 'subscriptions' | 'filters', count: number) {
  const line = new RegExp(`^verirpc_\\w*${gauge}\\{.*\\} ${count}$`, 'm')
  return eventually(async () => expect(await (await proxy.get('/metrics')).text()).toMatch(line))
}
