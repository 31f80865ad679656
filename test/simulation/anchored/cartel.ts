// What colluding providers do. They all give the same answers, so they are a quorum for whatever they say.
import type { Call } from '../../../src/upstream/transport.ts'
import type { FakeNode } from '../../support/chain/node.ts'
import { type Answer, nodeAt } from '../provider.ts'
import type { Random } from '../random.ts'
import { anyBlock, type Block, blockOn, realBlock } from '../tree.ts'

type Conduct = 'serves' | 'withholds' | 'stalls'

export interface Plot {
  /** Slots. */
  readonly from: number
  readonly to: number
  /** How far below the real tip the forgery starts. The signed block is 1 to 3 below it, and the finalized one 13 to 19. */
  readonly depth: number
  /** Whether it starts anew in each slot, so that it may never contradict the block that is signed by then. */
  readonly isRolling: boolean
  /** Their tip, from the real one. With `oldBlocks` it is the real one, and only the blocks below it are forged. */
  readonly lead: number | 'frozen' | 'farAhead' | 'oldBlocks'
  /** When asked for a real block by its hash, and for a forged one other than as `latest`. */
  readonly onReal: Conduct
  readonly onForged: Conduct
  /** Asked for a height, they give the real block, so that a vote does not show where their tip leads. */
  readonly isTwoFaced: boolean
}

/** Further than a walk. Such forgeries share a few forks, since blocks are slow to make. */
const FAR_AHEAD = 140
const FAR_FORKS = [22, 168] as const
const OLD_FORK = 2

export function planPlot(random: Random, slots: number): Plot {
  const from = random.pick([0, random.int(0, slots - 1)])
  const depth = random.pick([0, 0, 1, 2, 3, 4, 20])
  return {
    from,
    to: random.chance(0.3) ? random.int(from + 1, slots) : Number.POSITIVE_INFINITY,
    depth,
    isRolling: depth <= 2 && random.chance(0.4),
    lead: random.pick([-3, -2, -1, 0, 0, 1, 3, 'frozen', 'farAhead', 'oldBlocks']),
    onReal: random.pick(['serves', 'withholds', 'stalls']),
    onForged: random.pick(['serves', 'serves', 'serves', 'withholds', 'stalls']),
    isTwoFaced: random.chance(0.2),
  }
}

export class Cartel {
  /** Of the forgery, while there is one. */
  tip: Block | undefined
  readonly #plot: Plot
  #node: FakeNode | undefined

  constructor(plot: Plot) {
    this.#plot = plot
  }

  readonly answer: Answer = async (call, honest) => {
    const { lead, onReal, onForged, isTwoFaced } = this.#plot
    const ask = (node: FakeNode) => node.request(call.method, call.params)
    const behave = (conduct: Conduct, node: FakeNode) =>
      conduct === 'stalls' ? new Promise(() => {}) : conduct === 'serves' ? ask(node) : null
    const id = blockIdIn(call)
    if (!this.#node || !id) return ask(honest)
    if (anyBlock(id)) return realBlock(id) ? behave(onReal, honest) : behave(onForged, this.#node)
    if (id === 'latest') return ask(lead === 'oldBlocks' ? honest : this.#node)
    return isTwoFaced && lead !== 'oldBlocks' ? ask(honest) : behave(onForged, this.#node)
  }

  async enter(slot: number, real: Block): Promise<void> {
    const { from, to } = this.#plot
    this.tip = slot >= from && slot < to ? await this.#forge(real) : undefined
    this.#node = this.tip && nodeAt(this.tip)
  }

  #forge(real: Block): Block | Promise<Block> {
    const { depth, isRolling, lead } = this.#plot
    const on = (fork: number, number: number) => blockOn({ kind: 'forged', fork }, Math.max(fork + 1, number))
    if (this.tip && (lead === 'frozen' || lead === 'farAhead')) return this.tip
    if (lead === 'oldBlocks') return on(OLD_FORK, real.number)
    if (lead === 'farAhead') {
      const fork = FAR_FORKS.findLast((each) => each < real.number) as number
      return on(fork, real.number + FAR_AHEAD)
    }
    const fork = this.tip && !isRolling ? this.tip.branch.fork : Math.min(real.number, real.branch.fork) - depth
    return on(fork, real.number + (lead === 'frozen' ? 1 : lead))
  }
}

function blockIdIn({ method, params }: Call): string | undefined {
  const id = params[method === 'eth_call' ? 1 : 0] as string | { blockHash?: string } | undefined
  return typeof id === 'string' ? id : id?.blockHash
}
