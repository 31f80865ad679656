// A real node with simulated validators, behind three providers: a liar that is asked first, one on HTTP and one on a WebSocket.
import { toHex } from 'viem'
import { onTestFinished } from 'vitest'
import { startAnvil } from '../../../examples/demo/anvil.ts'
import { openLedger } from '../../../examples/demo/ledger.ts'
import { Relay } from '../../../examples/demo/relay.ts'
import { call } from '../../../examples/demo/rpc.ts'
import { transferData } from '../../../examples/demo/token.ts'
import { signedChain } from '../../anchor/stage.ts'
import { lieAboutEverything } from '../../e2e/liar.ts'
import { FakeBeacon } from '../../support/beacon/server.ts'
import type { Json } from '../../support/proxy.ts'

/** `input` is for `run` in program.js, and `expected` what it must return. */
export async function setStage() {
  const anvil = await startAnvil('--hardfork', 'osaka')
  onTestFinished(anvil.stop)
  const ledger = await openLedger(anvil.url)
  const [alice, bob] = ledger.holders.map(({ address }) => address) as Json
  const blocks: Json[] = []
  for (let count = 0; count < 7; count++) {
    await ledger.mine(['alice', 'bob', 5n])
    blocks.push({ block: await call(anvil.url, 'eth_getBlockByNumber', 'latest', false) })
  }
  const signed = signedChain(blocks)
  const [beacon, liar, honest] = [
    await FakeBeacon.start(signed),
    await Relay.start(anvil.url, { lie: lieAboutEverything }),
    await Relay.start(anvil.url),
  ]
  onTestFinished(async () => void (await Promise.all([beacon.close(), liar.stop(), honest.stop()])))

  const upstreams = [{ name: 'liar', url: liar.url, priority: 1 }, honest.url, anvil.url.replace('http', 'ws')]
  const anchor = { beacon: beacon.url, checkpoint: signed.checkpoint, network: signed.network }
  const transfer = (value: bigint) => ({
    from: alice,
    to: ledger.token,
    data: transferData(bob, value),
    gas: toHex(1e6),
  })
  const { number, hash } = blocks.at(-1).block
  return {
    input: {
      options: {
        chainId: 31_337,
        hardfork: 'osaka',
        timeout: '30s',
        maxHeadAge: '10m',
        pollInterval: '200ms',
        upstreams,
        anchor,
      },
      nodeUrl: anvil.url,
      token: ledger.token,
      holder: bob,
      signedBlock: number,
      mine: [['eth_sendTransaction', transfer(1n)], ['evm_mine']],
      reorg: [['anvil_reorg', 1, [[transfer(7n), 0]]]],
    },
    expected: {
      lastLog: 5,
      sender: alice,
      balance: { result: 10_035, assurance: 'proven', basis: 'consensus', block: { number: Number(number), hash } },
      events: [1, -1, 7],
      liars: ['liar'],
      problems: [],
    },
  }
}
