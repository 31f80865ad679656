import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { runNode } from '../e2e/run-node.ts'
import { extend, hashOf, type MadeBlock, makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { FakeProvider, RpcError } from '../support/provider.ts'
import { chainOver, eventually, startProxy, type TestProxy } from '../support/proxy.ts'
import { afterPolls, hashOfTip, move } from '../support/world.ts'

const base = await makeChain({ length: 30 })
const FINAL = 19
const long = await extend(base, 150)
const rewritten = await extend(base.slice(0, 15), 20, { salt: 'rewritten' })
const longRewritten = await extend(rewritten, 150)
const refAt = (chain: readonly MadeBlock[], number: number) => ({ number, hash: chain[number]?.block.hash })
const hex = (number: number) => `0x${number.toString(16)}`

/** Three providers, and a folder in which a proxy that has stopped saw block `FINAL` finalized. */
async function afterFirstRun(settings: object = {}) {
  const providers = await Promise.all([0, 1, 2].map(() => FakeProvider.start(base, { finalityDepth: 10 })))
  for (const provider of providers) onTestFinished(() => provider.close())
  const dir = join(tempFolder(), 'state')
  const file = join(dir, `${base[0]?.chainId}-default.json`)
  const written = (more: object = {}) => ({
    state: { dir },
    chains: [chainOver(providers, { timeout: '2s', ...more })],
  })
  const start = (more?: object) => startProxy(written(more))
  const proxy = await start(settings)
  await proxy.ready()
  await proxy.result('eth_getBlockByNumber', 'finalized', false)
  await proxy.close()
  return { providers, dir, file, written, start, saved: () => JSON.parse(readFileSync(file, 'utf8')) }
}

const halts = (proxy: TestProxy) => proxy.until('halted', ({ halted }) => halted)

async function afterHalt(settings: object = {}) {
  const scene = await afterFirstRun(settings)
  move(rewritten, ...scene.providers)
  const proxy = await scene.start(settings)
  await halts(proxy)
  await proxy.close()
  return scene
}

/** Makes the providers answer for one height with `answer`. */
function answerAt(number: number, answer: () => unknown, providers: readonly FakeProvider[]): void {
  for (const { node } of providers)
    node.intercept(({ params }, next) => (params[0] === hex(number) ? answer() : next()))
}

describe('after a restart, a quorum that contradicts the finalized block', () => {
  test.each<[string, readonly MadeBlock[], object?, (() => unknown)?]>([
    ['nearby', rewritten],
    ['far below its head', longRewritten],
    ['at its head', rewritten.slice(0, FINAL + 1)],
    ['under a new name', rewritten, { name: 'renamed' }],
    ['and keeps to an older checkpoint', rewritten, { checkpoint: refAt(base, 5) }],
    ['and shows the true block at that height', rewritten, {}, () => ({ ...base[FINAL]?.block })],
    ['and hides that height', rewritten, { timeout: '6s' }, () => null],
  ])('%s halts the chain, and is never served', async (_, branch, settings, lie) => {
    const { providers, start } = await afterFirstRun()
    move(branch, ...providers)
    if (lie) answerAt(FINAL, lie, providers)
    const proxy = await start(settings)
    const replies = await Promise.all([
      ...['latest', 'finalized', hex(FINAL), hex(FINAL - 1)].map((id) => proxy.call('eth_getBlockByNumber', id, false)),
      proxy.call('eth_getBlockByHash', hashOfTip(branch), false),
    ])
    expect(replies.map(({ error }) => error?.data.reason)).not.toContain(undefined)
    expect((await halts(proxy)).reason).toContain(`finalized block ${FINAL} (${base[FINAL]?.block.hash})`)
  })

  test('is not let in by errors at that height', async () => {
    const { providers, start } = await afterFirstRun()
    move(longRewritten, ...providers)
    answerAt(FINAL, () => null, providers.slice(0, 1))
    answerAt(FINAL, () => Promise.reject(new RpcError(-32603, 'internal error')), providers.slice(1))
    const proxy = await start()
    await proxy.until('refusing', ({ reason }) => !!reason?.includes(`block ${FINAL}`))
    expect((await proxy.status()).head).toBeNull()
  })

  test('cannot escape to another chain id, unless that is configured', async () => {
    const { providers, start, saved } = await afterFirstRun()
    move(rewritten, ...providers)
    for (const { node } of providers) node.chainId = 4242
    const proxy = await start()
    await proxy.until('refusing', ({ reason }) => !!reason?.includes('4242'))
    expect((await proxy.status()).head).toBeNull()
    await proxy.close()
    await (await start({ chainId: 4242 })).reaches(hashOfTip(rewritten))
    expect(saved().finalized).toEqual(refAt(base, FINAL))
  })
})

describe('an honest chain comes up', () => {
  test.each<[string, readonly MadeBlock[], object?]>([
    ['where it was', base],
    ['far above the saved block', long],
    ['when that block is pruned', long.slice(100)],
    ['when that block is pruned, close below the head', base.slice(FINAL + 3)],
    ['with a checkpoint below it', base, { checkpoint: refAt(base, 5) }],
    ['with a checkpoint above it', base, { checkpoint: refAt(base, 25) }],
  ])('%s', async (_, chain, settings) => {
    const { providers, dir } = await afterFirstRun()
    const fresh = await Promise.all(providers.map(() => FakeProvider.start(chain, { finalityDepth: 2 })))
    for (const provider of fresh) onTestFinished(() => provider.close())
    const proxy = await startProxy({ state: { dir }, chains: [chainOver(fresh, { timeout: '2s', ...settings })] })
    await proxy.reaches(hashOfTip(chain))
  })

  test('once lagging upstreams reach the saved block, and says so until then', async () => {
    const { providers, start } = await afterFirstRun()
    move(base.slice(0, 10), ...providers)
    const proxy = await start()
    await proxy.until('waiting', ({ reason }) => !!reason?.includes(`not reached finalized block ${FINAL}`))
    await afterPolls(providers)
    expect(await proxy.status()).toMatchObject({ head: null, halted: false, finalized: refAt(base, FINAL) })
    move(base, ...providers)
    await proxy.reaches(hashOfTip(base))
  })

  test('with more finalityConfirmations, and finality does not go back', async () => {
    const { start, saved } = await afterFirstRun({ finalityConfirmations: 5 })
    const proxy = await start({ finalityConfirmations: 20 })
    expect((await proxy.result('eth_getBlockByNumber', 'finalized', false)).number).toBe(hex(24))
    await proxy.close()
    expect(saved().finalized).toEqual(refAt(base, 24))
  })
})

describe('a halt', () => {
  test('outlives a crash, though the upstreams are honest again', async () => {
    const { providers, dir, written, start, saved } = await afterFirstRun()
    const config = join(dir, '..', 'config.json')
    writeFileSync(config, JSON.stringify(written()))
    const { child, closed, prints } = runNode(['dist/commands/cli.js', '--config', config, '--port', '0'])
    await prints(/chain is ready/)
    move(rewritten, ...providers)
    await eventually(() => expect(saved().halt).toEqual(refAt(base, FINAL)))
    child.kill('SIGKILL')
    await closed
    move(base, ...providers)
    const proxy = await start()
    expect(await proxy.status()).toMatchObject({ halted: true, reason: expect.stringContaining('state.dir') })
    expect((await proxy.call('eth_blockNumber')).error?.data.reason).toBe('halted')
  })

  test('is cleared for good by a new checkpoint, unless that is below the finalized block', async () => {
    const { start } = await afterHalt()
    const tooOld = await start({ checkpoint: refAt(rewritten, 16) })
    await halts(tooOld)
    await tooOld.close()
    const pinned = await start({ checkpoint: refAt(rewritten, 22) })
    await pinned.until('finalized anew', ({ finalized }) => finalized?.hash === rewritten[24]?.block.hash)
    await pinned.close()
    await (await start()).reaches(hashOfTip(rewritten))
  })

  test('is not cleared by the checkpoint that was there before it', async () => {
    const settings = { checkpoint: refAt(base, 25) }
    const { providers, start } = await afterHalt(settings)
    move(base, ...providers)
    await halts(await start(settings))
  })

  test('goes with the mistyped checkpoint that caused it', async () => {
    const { start } = await afterFirstRun()
    const mistyped = await start({ checkpoint: { number: 5, hash: hashOf('typo') } })
    await halts(mistyped)
    await mistyped.close()
    await (await start()).reaches(hashOfTip(base))
  })

  test('follows a renamed chain, and goes with its file', async () => {
    const { dir, start } = await afterHalt()
    const renamed = await start({ name: 'renamed' })
    await halts(renamed)
    await renamed.close()
    rmSync(join(dir, `${base[0]?.chainId}-renamed.json`))
    await (await start({ name: 'renamed' })).reaches(hashOfTip(rewritten))
  })

  test('leaves another chain of the same id alone', async () => {
    const { providers, dir } = await afterHalt()
    const chains = ['fork', 'default'].map((name) => chainOver(providers, { name }))
    const proxy = await startProxy({ state: { dir }, chains })
    await proxy.reaches(hashOfTip(rewritten))
    expect((await proxy.get('/readyz/default')).status).toBe(503)
  })
})

describe('the folder', () => {
  test('holds version 1, and keys that a later release adds are kept', async () => {
    const { providers, file, start, saved } = await afterFirstRun()
    expect(saved()).toEqual({ version: 1, chainId: base[0]?.chainId, finalized: refAt(base, FINAL) })
    writeFileSync(file, JSON.stringify({ ...saved(), later: { slot: 7 } }))
    move(long.slice(0, 40), ...providers)
    await start()
    await eventually(() => expect(saved()).toMatchObject({ finalized: refAt(long, 29), later: { slot: 7 } }))
  })

  test('has the newest finalized block after a shutdown, however soon that comes', async () => {
    const { providers, start, saved } = await afterFirstRun()
    const proxy = await start({ finalityConfirmations: 0 })
    for (let length = 31; length <= 35; length++) {
      move(long.slice(0, length), ...providers)
      await proxy.until('finalized', ({ finalized }) => finalized?.number === length - 1)
    }
    await proxy.close()
    expect(saved().finalized).toEqual(refAt(long, 34))
  })

  test.each<[string, (text: string) => string, RegExp]>([
    ['cut short', (text) => text.slice(0, 40), /default\.json: is damaged: it is not JSON/],
    ['with a bad hash', (text) => text.replace('"0x', '"0y'), /finalized\.hash: expected a block hash/],
    ['of another chain', (text) => text.replace(/"chainId": \d+/, '"chainId": 9'), /is damaged: chainId/],
    ['of a newer version', (text) => text.replace('"version": 1', '"version": 2'), /newer verirpc: its version is 2/],
  ])('with a file %s stops the start, and is left as it is', async (_, damage, message) => {
    const { file, start } = await afterFirstRun()
    const damaged = damage(readFileSync(file, 'utf8'))
    writeFileSync(file, damaged)
    await expect(start()).rejects.toThrow(message)
    expect(readFileSync(file, 'utf8')).toBe(damaged)
  })

  test('is refused to a second proxy', async () => {
    const { start } = await afterFirstRun()
    await start()
    await expect(start()).rejects.toThrow('is in use by another verirpc')
  })

  test('stops the start if it cannot be written', async () => {
    const { file, written } = await afterFirstRun()
    await expect(startProxy({ ...written(), state: { dir: file } })).rejects.toThrow(/state\.dir: .* can write to/)
  })

  test('is written again once a fault has passed, while the chain is served', async () => {
    const { providers, dir, file, start, saved } = await afterFirstRun()
    mkdirSync(`${file}.tmp`)
    move(long.slice(0, 40), ...providers)
    const proxy = await start()
    await eventually(() => expect(proxy.log.filter(({ msg }) => /could not save/.test(msg))).toHaveLength(1))
    expect(await proxy.result('eth_blockNumber')).toBe(hex(39))
    expect(await (await proxy.get('/metrics')).text()).toMatch(/state_writes_total\{.*"failed"\} [1-9]/)
    rmSync(`${file}.tmp`, { recursive: true })
    await eventually(() => expect(saved().finalized).toEqual(refAt(long, 29)))
    expect(readdirSync(dir)).toHaveLength(2)
  })
})
