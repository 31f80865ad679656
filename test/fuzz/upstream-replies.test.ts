import { rmSync } from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import { verifiedFiles } from '../evidence/scene.ts'
import { tempFolder } from '../support/folder.ts'
import type { Json } from '../support/proxy.ts'
import { fuzz } from './fuzz.ts'
import { SCENES, type Scene, VOTED_SCENES, without } from './scenes.ts'
import { anyLie, startStage } from './stage.ts'

const PATIENT = '8s'
/** A malformed reply is asked for again until the time is up. */
const BRIEF = '400ms'

type Play = ReturnType<typeof startStage>
const truths = new Map<Scene, Promise<Json>>()

/** The answer where nobody lies. It must be the node's own, save for `size`, and must need the scene's source. */
function truthOf(scene: Scene, play: Play): Promise<Json> {
  const find = async () => {
    const { result, error, sent, node } = await play({ scene, liars: 1, timeout: PATIENT })
    const [method, ...params] = scene.request
    expect(error).toBeUndefined()
    expect(without('size')(result)).toEqual(without('size')(await node.request(method, params)))
    expect(sent.asked, 'replies of the source').toBeGreaterThan(0)
    return result
  }
  if (!truths.has(scene)) truths.set(scene, find())
  return truths.get(scene) as Promise<Json>
}

/** Printed by its name, and not with its chain. */
function anyOf(scenes: Scene[]): fc.Arbitrary<Scene> {
  const named = scenes.map((scene) => Object.assign(scene, { [fc.toStringMethod]: () => scene.name }))
  return fc.noBias(fc.constantFrom(...named))
}

const errorsIn = (log: Json[]) => log.filter(({ level }) => level === 'error')

/** A quorum that differs on a blob list leaves it out. */
function lessDisputedLists(truth: Json, result: Json): Json {
  return without(...['baseFeePerBlobGas', 'blobGasUsedRatio'].filter((list) => !result?.[list]))(truth)
}

function oneLiarIn(scenes: Scene[]) {
  const play = startStage()
  const dir = tempFolder()
  return fc.asyncProperty(anyOf(scenes), anyLie, async (scene, lie) => {
    const truth = await truthOf(scene, play)
    const { result, error, log, sent } = await play({ scene, lie, liars: 1, timeout: PATIENT, dir })
    expect({ result, error }).toEqual({ result: lessDisputedLists(truth, result) })
    expect(errorsIn(log)).toEqual([])
    expect(log.filter(({ upstream = 'a' }) => upstream !== 'a')).toEqual([])
    const files = await verifiedFiles(dir)
    expect(files.filter(({ upstream }) => upstream !== 'a')).toEqual([])
    rmSync(dir, { recursive: true })
    fc.pre(sent.changed > 0)
  })
}

fuzz('whatever one provider changes in a reply, the client gets the truth', { runs: 28, lanes: 4 }, () =>
  oneLiarIn(SCENES),
)

fuzz('the same holds where blocks are voted on', { runs: 28, lanes: 4 }, () => oneLiarIn(VOTED_SCENES))

fuzz('whatever all change under honest headers, the client gets the truth or a refusal', { runs: 28, lanes: 4 }, () => {
  const play = startStage()
  return fc.asyncProperty(anyOf(SCENES.filter(({ provenPart }) => provenPart)), anyLie, async (scene, lie) => {
    const truth = await truthOf(scene, play)
    const { result, error, assurance, log, sent } = await play({ scene, lie, liars: 3, timeout: BRIEF })
    expect(errorsIn(log)).toEqual([])
    const provenPart = scene.provenPart as NonNullable<Scene['provenPart']>
    // A quorum can say that a transaction is in no block, or that a call fails, but that is not labelled as proven.
    const isDenial = error ? scene.source === 'eth_feeHistory' : scene.source === 'eth_getTransactionByHash'
    if (isDenial && assurance === 'agreed') expect(result?.blockHash ?? null).toBeNull()
    // Off Ethereum a quorum may also show an unknown form, which is told and not labelled as proven either.
    else if (assurance === 'agreed' && log.some(({ msg }) => /^a quorum shows/.test(msg)))
      expect(scene.name).not.toMatch(/^Ethereum/)
    else if (error)
      expect(error).toMatchObject({ code: -32002, data: { reason: expect.not.stringMatching('internal') } })
    else expect(provenPart(result, truth)).toEqual(provenPart(truth, truth))
    fc.pre(sent.changed > 0)
  })
})
