import { expect, test } from 'vitest'
import { FINALITY, STRICT, signedChain, startServers } from '../anchor/stage.ts'
import { makeChain } from '../support/chain.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { open } from './stage.ts'

const blocks = await makeChain({ length: 12 })
const signed = signedChain(blocks)

async function start() {
  const { chain, beacons } = await startServers(blocks, signed, { settings: STRICT })
  /** Resolves once a client has the signed finalized block. */
  const visit = async (storage: object) => {
    beacons[0].asked.length = 0
    const { client } = open({ ...chain, storage })
    const finalized = { method: 'eth_getBlockByNumber', params: ['finalized', false] }
    const expected = { basis: 'consensus', block: { hash: blocks.at(-1 - FINALITY)?.block.hash } }
    await eventually(async () => expect(await client.requestVerified(finalized)).toMatchObject(expected))
    return { client, startedFrom: beacons[0].asked.flatMap((path) => path.split('bootstrap/')[1] ?? []) }
  }
  return visit
}

test('the light client goes on from what it has stored', async () => {
  const visit = await start()
  const items = new Map<string, string>()
  const storage = { getItem: async (key: string) => items.get(key), setItem: items.set.bind(items) }
  const first = await visit(storage)
  expect(first.startedFrom).toEqual([signed.checkpoint])
  const { root, slot } = signed.head.finalized as Json
  await eventually(() =>
    expect([...items]).toEqual([['verirpc.1.1337', JSON.stringify({ checkpoint: signed.checkpoint, root, slot })]]),
  )
  await first.client.close()
  const second = await visit(storage)
  expect([second.startedFrom, second.client.status().warnings]).toEqual([[root], []])
})

const fail = () => {
  throw new Error('denied')
}
test.each([
  ['holds something else', { getItem: () => '{"root":"../x"}', setItem: () => {} }, [/could not be read/]],
  ['throws', { getItem: fail, setItem: fail }, [/could not be read/, /could not be written/]],
])('a storage that %s costs only a warning', async (_, storage, warnings) => {
  const { client, startedFrom } = await (await start())(storage)
  expect(startedFrom).toEqual([signed.checkpoint])
  await eventually(() => expect(client.status().warnings).toEqual(warnings.map((each) => expect.stringMatching(each))))
})
