import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { formatReport } from '../../src/commands/check/report.ts'
import { check } from '../../src/commands/check.ts'
import type { ChainConfig } from '../../src/config/config.ts'
import { runNode } from '../e2e/run-node.ts'
import { hashOf, makeChain, tipOf } from '../support/chain.ts'
import { SECRET_KEY } from '../support/provider.ts'
import { configOf } from '../support/proxy.ts'
import { STRICT, signedChain, startServers } from './stage.ts'

const blocks = await makeChain({ length: 12 })

async function checkpointAfter(prepare: (beacons) => unknown, beaconCount = 3) {
  const signed = signedChain(blocks)
  const { beacons } = await startServers(blocks, signed, { providerCount: 0, beaconCount })
  prepare(beacons)
  const ending = await runNode([
    'dist/commands/cli.js',
    'checkpoint',
    ...beacons.flatMap(({ url }) => ['--beacon', url]),
  ]).closed
  expect(ending.stdout + ending.stderr).not.toContain(SECRET_KEY)
  return { ...ending, roots: ending.stdout.match(/0x\w{64}/g), truth: signed.head.finalized?.root }
}

const lie = (reply) => void Object.assign(reply.data.finalized_header.beacon, { state_root: hashOf('false') })

test('checkpoint prints the root that most operators name, and says who names another', async () => {
  const { code, stdout, roots, truth } = await checkpointAfter(([x]) => Object.assign(x, { alter: lie }))
  expect({ code, roots }).toEqual({ code: 0, roots: [truth] })
  expect(stdout).toMatch(/one of them lies.*agrees.*agrees.*Compare it with/s)
})

test('checkpoint prints no root, and exits with 1, unless most of those that were given name one', async () => {
  const { code, stdout, roots } = await checkpointAfter(([x, y]) => [
    Object.assign(x, { alter: lie }),
    Object.assign(y, { failure: 401 }),
  ])
  expect({ code, roots }).toEqual({ code: 1, roots: null })
  expect(stdout).toMatch(/refused the key or the plan.*No checkpoint/s)
})

test('checkpoint does not take the word of one beacon', async () => {
  expect(await checkpointAfter(() => {}, 1)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/two or more operators/),
  })
})

async function checkAfter(prepare: (beacons) => unknown) {
  const settings = { ...STRICT, quorum: 1 }
  const { chain, beacons } = await startServers(blocks, signedChain(blocks), {
    providerCount: 1,
    beaconCount: 2,
    settings,
  })
  prepare(beacons)
  const config = configOf({ chains: [chain] })
  return check(config, config.chains[0] as ChainConfig)
}

test('check runs the light client, and names a beacon that fails', async () => {
  const report = await checkAfter(([, y]) => Object.assign(y, { failure: 501 }))
  expect(report.anchor?.signed?.hash).toBe(tipOf(blocks).block.hash)
  expect(report.findings).toEqual(['y answered with an error (HTTP 501). Mend or replace it'])
  expect(formatReport(report)).toMatch(/Block 11, \d+ s old, is signed.*- x answers.*all may lie/s)
})

test('check says what to do when no beacon has the checkpoint', async () => {
  const { findings } = await checkAfter((beacons) => beacons.map((each) => Object.assign(each, { failure: 404 })))
  expect(findings).toEqual([expect.stringMatching(/no beacon has served the checkpoint.*verirpc checkpoint/)])
})

test('a chain without an anchor loads no code of one, a beacon anchor none for rollups, and neither the EVM', async () => {
  const { chain } = await startServers(blocks, signedChain(blocks))
  const folder = mkdtempSync(join(tmpdir(), 'verirpc-anchor-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const loadedFor = async (name: string, settings: object) => {
    const file = join(folder, name)
    writeFileSync(file, JSON.stringify({ server: { port: 0 }, workers: 0, chains: [{ ...chain, ...settings }] }))
    const { prints, child, closed } = runNode(['dist/commands/cli.js', '--config', file], { NODE_DEBUG: 'esm' })
    await prints(/chain is ready/)
    child.kill()
    return [
      ...new Set((await closed).stderr.match(/consensus\/(anchor|beacon|rollup)\/|bls12-381|ethereumjs|piscina/g)),
    ].sort()
  }
  expect(await Promise.all([loadedFor('plain', { anchor: undefined }), loadedFor('anchored', {})])).toEqual([
    [],
    ['bls12-381', 'consensus/anchor/', 'consensus/beacon/'],
  ])
})
