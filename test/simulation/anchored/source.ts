// Stands in for the light client, whose signatures are too slow to check here, and for the history contract's proofs.
import type { ChainClient } from '../../../src/client.ts'
import { Anchor } from '../../../src/consensus/anchor/anchor.ts'
import { Contradictions } from '../../../src/consensus/anchor/contradictions.ts'
import { OldBlocks } from '../../../src/consensus/anchor/old-blocks.ts'
import type { AnchorSource, ProvenState, SignedBlock } from '../../../src/consensus/anchor/source.ts'
import { firstVerified } from '../../../src/quorum/first-verified.ts'
import { askUpstreams } from '../../../src/quorum/hedged-request.ts'
import { Refusal } from '../../../src/quorum/refusal.ts'
import type { UpstreamSet } from '../../../src/quorum/upstream-set.ts'
import type { Hex } from '../../../src/runtime/bytes.ts'
import type { Send } from '../../../src/upstream/send.ts'
import { ZERO_HASH } from '../../../src/verify/coverage.ts'
import { Missing } from '../../../src/verify/errors.ts'
import { EPOCH_MS } from '../clock.ts'
import { FINALITY_DEPTH } from '../history.ts'
import { anyBlock, type Block } from '../tree.ts'
import type { AnchoredOracle } from './oracle.ts'
import type { BeaconPlan, Schedule } from './schedule.ts'

const BLOCKS_PER_EPOCH = 4
const CHECKPOINT = 8
const CHECKPOINT_AGE_MS = 3_600_000

export class SimulatedSource implements AnchorSource {
  readonly followsHead = true
  readonly beacons = []
  readonly problem = undefined
  readonly maxAge: number
  head: SignedBlock | undefined
  finalized: SignedBlock | undefined
  readonly #plan: BeaconPlan
  readonly #oracle: AnchoredOracle
  #published: { readonly block: Block; readonly at: number } | undefined
  #onUpdate: (() => void) | undefined

  constructor({ beacon, settings }: Schedule, oracle: AnchoredOracle) {
    this.maxAge = settings.maxHeadAge
    this.#plan = beacon
    this.#oracle = oracle
  }

  async start(onUpdate: () => void): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve, this.#plan.firstReplyAt))
    this.#onUpdate = onUpdate
    this.poll()
  }

  /** The committee has signed the slot that began at `at`. */
  publish(block: Block, at: number): void {
    this.#published = { block: this.#plan.isGloas ? (block.path.at(-2) as Block) : block, at }
    this.poll()
  }

  poll(): void {
    if (!this.#onUpdate || !this.#published) return
    const { block, at } = this.#published
    const now = performance.now()
    const checkpoint = block.path[CHECKPOINT] as Block
    if (!this.#plan.outages.some(({ from, to }) => from <= now && now < to)) {
      const height = block.number - FINALITY_DEPTH
      this.#take(block, block.path[height - (height % BLOCKS_PER_EPOCH)] as Block, at)
    } else if (!this.head && this.#plan.servesCheckpoint) this.#take(checkpoint, checkpoint, -CHECKPOINT_AGE_MS)
    this.#onUpdate()
  }

  #take(head: Block, finalized: Block, at: number): void {
    const time = EPOCH_MS + at
    if (time === this.head?.time) return
    const signed = ({ hash, number }: Block) => ({
      hash: hash as Hex,
      number: this.#plan.isGloas ? undefined : number,
      time,
    })
    this.#oracle.sawSigned(head, finalized, at)
    this.head = signed(head)
    this.finalized = signed(this.#oracle.finalized as Block)
  }
}

/** As `start` and `startAnchor` do, but for the source and the state. */
export function startAnchored(chain: ChainClient, source: AnchorSource, { historyWindow }: Schedule): void {
  const { canonical, headers, heights, head, forks } = chain.consensus
  const deps = { ...chain, canonical, headers, heights, state: historyOf(chain.upstreams, historyWindow) }
  // The real window is longer than any chain here, and would leave nothing to hop over.
  const upstreams = { timeouts: chain.upstreams.timeouts, rules: { family: { historyWindow } } } as UpstreamSet
  head.start()
  void forks.start()
  const anchor = new Anchor(deps, source, new OldBlocks({ ...deps, upstreams }))
  const contradictions = new Contradictions(deps, anchor)
  canonical.anchor = anchor
  head.onCounted = (views) => contradictions.check(views)
  void anchor.start(() => head.recount())
  head.recount()
}

/** Any upstream that gives a block proves its slots. They hold that block's own ancestors, forged or not. */
function historyOf(upstreams: UpstreamSet, window: number | undefined): ProvenState {
  return {
    code: () => Promise.reject(new Error('no code is read')),
    async slots({ hash, number }, _, keys, request) {
      if (!window) throw new Refusal('unavailable', 'no upstream offers eth_getProof')
      const run = async (send: Send) => {
        if (!(await send('eth_getBlockByHash', hash, false)).unchecked) throw new Missing()
      }
      await askUpstreams(
        upstreams,
        { topic: 'proof', description: 'a proof', block: number, run },
        request,
        firstVerified,
      )
      const held = (anyBlock(hash) as Block).path.slice(-window - 1, -1)
      return keys.map((key) => (held.find((each) => each.number % window === Number(key))?.hash ?? ZERO_HASH) as Hex)
    },
  }
}
