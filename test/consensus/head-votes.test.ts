import { expect, test } from 'vitest'
import type { ChainConfig } from '../../src/config/config.ts'
import { HeadVotes } from '../../src/consensus/head/head-votes.ts'
import { UpstreamSet } from '../../src/quorum/upstream-set.ts'
import type { Json } from '../support/proxy.ts'

test('upstreams that a reload removes during a round do not count towards its lower quorum', () => {
  const upstreams: Json[] = [...'abcde'].map((operator) => ({ operator, transport: { close: async () => {} } }))
  const set = new UpstreamSet({ quorum: 3, timeout: 1, chainId: 1 } as ChainConfig, upstreams)
  const tips = ['0xbad', '0xbad', '0x600d', '0x600d']
  const views: Json[] = tips.map((hash, index) => ({
    upstream: upstreams[index],
    tip: { number: 1 },
    hashAt: () => hash,
  }))
  const votes = new HeadVotes(set, views, undefined)
  expect(votes.winnersAt(1)).toEqual([])
  set.replace(upstreams.slice(2), 2)
  expect(votes.winnersAt(1).map(({ block }) => block.hash)).toEqual(['0x600d'])
})
