// The proxy with a light client, over real sockets.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { verifyEvidence } from '../../src/commands/evidence-verify.ts'
import { BeaconChain } from '../support/beacon/chain.ts'
import { extend, type MadeBlock, makeChain, tipOf } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { RpcError, SECRET_KEY } from '../support/provider.ts'
import { eventually, type Json, startProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { afterPolls, busy, logsIn, move, teach } from '../support/world.ts'
import { FINALITY, HEAD_SLOT, STRICT, serves, signedChain, startServers, startStage } from './stage.ts'

const honest = await makeChain({ length: 21, contents: busy })
const ahead = await extend(honest, 2, { contents: busy })
const forged = await extend(honest.slice(0, 19), 3, { salt: 'forged', contents: busy })
const deeplyForged = await extend(honest.slice(0, 5), 20, { salt: 'forged' })
const at = (number: number, chain = ahead) => chain[number] as MadeBlock
const FINALIZED = at(20 - FINALITY)

describe('by default', () => {
  test('the quorum supplies the newest blocks, and what is cached of them rises once they are signed', async () => {
    const signed = signedChain(honest)
    const { proxy } = await startStage(ahead, signed)
    await serves(proxy, at(22), 'quorum', 'latest')
    await serves(proxy, at(3), 'consensus')
    const basisOf = async (...call: [string, ...unknown[]]) => (await proxy.call(...call)).basis
    const bases = async () => [
      await basisOf('eth_getBlockReceipts', '0x15'),
      await basisOf('eth_getLogs', { fromBlock: '0x10', toBlock: '0x15' }),
      await basisOf('eth_getTransactionReceipt', at(21).block.transactions[0]?.hash),
    ]
    for (const _ of [1, 2]) expect(await bases()).toEqual(['quorum', 'quorum', 'quorum'])
    signed.add(at(22).block)
    await serves(proxy, at(22), 'consensus', 'latest')
    expect(await bases()).toEqual(['consensus', 'consensus', 'consensus'])
    expect(await basisOf('eth_chainId')).toBeNull()
    expect(await (await proxy.get('/metrics')).text()).toMatch(
      /answers_total\{chain="default",basis="consensus"\} [1-9]/,
    )
  })

  test('a revert, a wide range and a filter have the weakest basis of what they rest on', async () => {
    const signed = signedChain(honest)
    const { proxy, providers } = await startStage(honest, signed, { settings: { logs: { provenRange: 4 } } })
    await serves(proxy, at(20), 'consensus', 'latest')
    teach('eth_call', new RpcError(3, 'execution reverted', '0x'), ...providers)
    expect(await proxy.call('eth_call', {}, 'latest')).toMatchObject({
      error: { code: 3 },
      assurance: 'agreed',
      basis: 'consensus',
    })
    expect(await proxy.call('eth_getLogs', { fromBlock: '0x1' })).toMatchObject({
      result: logsIn(honest.slice(1)),
      basis: 'quorum',
    })

    const id = await proxy.result('eth_newBlockFilter')
    const fork = await extend(honest, 1, { salt: 'fork' })
    move(fork, ...providers)
    await serves(proxy, tipOf(fork), 'quorum', 'latest')
    await afterPolls(providers)
    move(ahead, ...providers)
    signed.add(at(22).block)
    await serves(proxy, at(22), 'consensus', 'latest')
    const hashes = [tipOf(fork), at(21), at(22)].map(({ block }) => block.hash)
    expect(await proxy.call('eth_getFilterChanges', id)).toMatchObject({ result: hashes, basis: 'quorum' })
  })

  test.each([
    ['above', forged],
    ['below', deeplyForged],
  ])(
    'a quorum that forks %s the finalized block is named, with evidence, and one honest upstream goes on',
    async (_, lie) => {
      const [signed, dir] = [signedChain(honest), tempFolder()]
      const prepare = ({ providers: [a, b] }) => move(lie, a, b)
      const { proxy, providers } = await startStage(honest, signed, { prepare, root: { evidence: { dir } } })
      expect((await proxy.result('eth_getBlockByNumber', 'latest', false)).hash).toBe(at(20).block.hash)
      await serves(proxy, FINALIZED, 'consensus', 'finalized')
      await serves(proxy, at(10), 'consensus')
      expect(await proxy.result('eth_getBlockReceipts', 'latest')).toEqual(at(20).receipts)
      for (const { block } of [at(19, lie), tipOf(lie)])
        expect(await proxy.result('eth_getBlockByHash', block.hash, false)).toBeNull()
      move(ahead, providers[2])
      signed.add(at(22).block)
      await serves(proxy, at(22), 'consensus', 'latest')

      await eventually(() => expect(proxy.lies().sort()).toEqual(['a signedChain', 'b signedChain']))
      const { recentFindings, halted } = await proxy.until(
        'with evidence',
        (status) => status.recentFindings.length >= 2,
      )
      const { code, text } = await verifyEvidence(join(dir, recentFindings[0]?.file as string))
      expect({ code, halted }).toEqual({ code: 0, halted: false })
      expect(text).toMatch(/and the signed one is 0x.*consensus signed the header is the word of/s)
    },
  )

  test('finalized and safe come from the finality update, whatever the upstreams call so', async () => {
    const { proxy } = await startStage(honest, signedChain(honest))
    for (const tag of ['finalized', 'safe']) await serves(proxy, FINALIZED, 'consensus', tag)
  })

  test("when the beacons fail, the basis and finality fall to the quorum's word, and the status says why", async () => {
    const signed = signedChain(honest)
    const { proxy, providers, beacons } = await startStage(honest, signed, { settings: { maxHeadAge: '1s' } })
    await serves(proxy, at(20), 'consensus', 'latest')
    beacons[0].failure = 503
    const longer = await extend(ahead, 2)
    move(longer, ...providers)
    await serves(proxy, tipOf(longer), 'quorum', 'latest')
    await serves(proxy, at(22), 'quorum', 'finalized')
    const { anchor, finalized } = await proxy.until(
      'without beacons',
      (status) => !status.anchor?.beacons[0]?.answering,
    )
    expect(anchor).toMatchObject({
      up: false,
      problem: expect.stringMatching(/more than maxHeadAge: x answered with an error \(HTTP 503\)/),
    })
    expect(finalized?.hash).toBe(FINALIZED.block.hash)
    expect(await proxy.page()).toMatch(/word of the quorum alone.*The anchor is failing/s)
    expect(await (await proxy.get('/metrics')).text()).toMatch(
      /anchor_up\{chain="default"\} 0.*beacon_answering\{.*"x"\} 0/s,
    )
  })

  test('a forgery that was served while no beacon answered is dropped without a halt, finalized or not', async () => {
    const prepare = ({ providers: [a, b], beacons: [x] }) => [
      move(deeplyForged, a, b),
      Object.assign(x, { failure: 503 }),
    ]
    const { proxy, beacons } = await startStage(honest, signedChain(honest), { prepare })
    await serves(proxy, at(22, deeplyForged), 'quorum', 'finalized')
    await serves(proxy, at(10, deeplyForged), 'quorum')
    beacons[0].failure = undefined
    await serves(proxy, at(20), 'consensus', 'latest')
    await serves(proxy, FINALIZED, 'consensus', 'finalized')
    await serves(proxy, at(10), 'consensus')
  })
})

describe('with minBasis: consensus', () => {
  const ALONE = { providerCount: 1, settings: { ...STRICT, minAssurance: 'proven' } }

  test('one provider is enough, and subscriptions get a block only once it is signed', async () => {
    const signed = signedChain(honest)
    const { proxy, providers } = await startStage(ahead, signed, ALONE)
    await serves(proxy, at(20), 'consensus', 'latest')
    expect(proxy.log.filter(({ level }) => level === 'warn')).toEqual([])
    const socket = await connect(proxy.url)
    const [heads, logs] = [await socket.subscribe('newHeads'), await socket.subscribe('logs', {})]
    move(await extend(honest, 3, { salt: 'forged', contents: busy }), ...providers)
    await afterPolls(providers)
    expect(await proxy.result('eth_getBlockByNumber', '0x15', false)).toBeNull()
    move(ahead, ...providers)
    signed.add(at(22).block)
    expect((await heads.atLeast(2)).map(({ hash }) => hash)).toEqual([at(21).block.hash, at(22).block.hash])
    expect(await logs.atLeast(6)).toEqual(logsIn(ahead.slice(21)))
  })

  test('a signed block that is reorged is taken back', async () => {
    const signed = signedChain(honest)
    const { proxy, providers } = await startStage(honest, signed, ALONE)
    await serves(proxy, at(20), 'consensus', 'latest')
    const logs = await (await connect(proxy.url)).subscribe('logs', {})
    const other = await extend(honest.slice(0, 20), 1, { salt: 'other', contents: busy })
    move(other, ...providers)
    signed.add(tipOf(other).block)
    const removed = logsIn([at(20)]).map((log) => ({ ...log, removed: true }))
    expect(await logs.atLeast(6)).toEqual([...removed, ...logsIn([tipOf(other)])])
  })

  test('a wide range gets the range error, on which indexers split it', async () => {
    const { proxy } = await startStage(honest, signedChain(honest), {
      settings: { ...STRICT, logs: { provenRange: 4 } },
    })
    expect((await proxy.call('eth_getLogs', { fromBlock: '0x1' })).error?.message).toMatch(/spans more than 4 blocks/)
  })
})

describe('beacons', () => {
  test('one that lies is named, one that hangs or is rate-limited is passed over, and no URL is shown', async () => {
    const signed = signedChain(honest)
    const prepare = ({ beacons: [x, y, z] }) => {
      x.chain = signed.branch()
      x.chain.add(at(21, forged).block)
      x.signing = { owner: 'thief' }
      y.failure = 'hang'
      z.failure = 503
    }
    const { proxy, beacons } = await startStage(honest, signed, { beaconCount: 3, prepare, settings: STRICT })
    await eventually(() => expect(proxy.lies()).toEqual(['x beaconSignature']))
    beacons[2].failure = undefined
    await serves(proxy, at(20), 'consensus', 'latest')
    beacons[2].failure = 429
    const status = await proxy.until('paused', ({ anchor }) => !!anchor?.beacons[2]?.paused)
    const asked = beacons[2].asked.length
    await serves(proxy, at(20), 'consensus', 'latest')
    expect([status.recentLies[0]?.upstream, beacons[2].asked.length - asked <= 1]).toEqual(['x', true])
    expect(JSON.stringify([status, proxy.log, await proxy.page()])).not.toContain(SECRET_KEY)
  })

  test('a key in the query is sent with each route, and a server that sends one update at a time is asked again', async () => {
    const signed = new BeaconChain({ clockSlot: HEAD_SLOT + 8, epochsPerPeriod: 4 })
    for (const [index, { block }] of honest.entries()) signed.add(block, HEAD_SLOT - 32 * (20 - index))
    const { chain, anchor, beacons } = await startServers(honest, signed, { settings: STRICT })
    beacons[0].alter = (reply, route) => (route === 'updates' ? reply.slice(0, 1) : reply)
    const proxy = await startProxy({
      chains: [{ ...chain, anchor: { ...anchor, beacon: [`${beacons[0].url}/?key=1`] } }],
    })
    await serves(proxy, at(20), 'consensus', 'latest')
    expect(beacons[0].asked.filter((path) => path.includes('updates?'))).toHaveLength(5)
    expect(beacons[0].asked.filter((path) => !/[?&]key=1$/.test(path))).toEqual([])
  })
})

describe('the checkpoint', () => {
  const DAY = 7200

  test('one that is too old is refused, with what to do', async () => {
    const { proxy } = await startStage(honest, signedChain(honest, { clockSlot: HEAD_SLOT + 16 * DAY }))
    const advice = /too old: .* 16.0 days ago, and the limit is 15.7. Get a new one with `verirpc checkpoint`/
    expect(
      (await proxy.until('refusing', ({ anchor }) => advice.test(anchor?.problem ?? ''))).anchor?.signed,
    ).toBeNull()
    expect(proxy.log.filter(({ level }) => level === 'error')).toMatchObject([{ msg: expect.stringMatching(advice) }])
    await serves(proxy, at(20), 'quorum', 'latest')
  })

  test('a restart goes on from the saved block, unless the checkpoint has been changed', async () => {
    const [signed, state] = [signedChain(honest), { dir: tempFolder() }]
    const { proxy, chain, anchor, beacons } = await startStage(honest, signed, { root: { state } })
    await serves(proxy, FINALIZED, 'consensus', 'finalized')
    await proxy.close()
    const saved: Json = JSON.parse(
      readFileSync(join(state.dir, readdirSync(state.dir).find((name) => name.endsWith('.json')) as string), 'utf8'),
    )
    const { root, slot } = signed.head.finalized as Json
    expect(saved).toMatchObject({ version: 1, lightClient: { checkpoint: signed.checkpoint, root, slot } })

    const bootstrapsFrom = async (checkpoint: string) => {
      beacons[0].asked.length = 0
      const again = await startProxy({ chains: [{ ...chain, anchor: { ...anchor, checkpoint } }], state })
      await serves(again, at(20), 'consensus', 'latest')
      await again.close()
      return beacons[0].asked.flatMap((path) => path.split('bootstrap/')[1] ?? [])
    }
    expect(await bootstrapsFrom(signed.checkpoint)).toEqual([root])
    const other = signed.blocks[1]?.root as string
    expect(await bootstrapsFrom(other)).toEqual([other])
  })
})
