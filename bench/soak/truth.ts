// The real chain: it grows, reorganises above its finalized block, and remembers when each block was the tip.
import { setImmediate as yieldToSockets } from 'node:timers/promises'
import { Random } from '../../test/simulation/random.ts'
import { type MadeBlock, makeBlock } from '../../test/support/chain.ts'
import { type Call, type FakeNode, RpcError } from '../../test/support/provider.ts'
import { makeStates, type State, someTransactions } from './contents.ts'
import { referenceNode } from './reference-node.ts'
import { BLOCK_MS, FINALITY_DEPTH } from './settings.ts'

export interface Block {
  readonly made: MadeBlock
  readonly number: number
  readonly parent: Block | undefined
  /** Its place among all blocks, orphans too, in the order of their making. */
  readonly serial: number
  /** When the chain moved on from the step that brought it. */
  passedAt: number
}

export interface Outcome {
  readonly result?: unknown
  readonly error?: { readonly code: number; readonly message: string; readonly data?: unknown }
}

const HISTORY = 100
const FIRST_TIMESTAMP = 1_750_000_000

export class Truth {
  readonly blocks: Block[] = []
  /** Called after each step. */
  readonly followers = new Set<() => unknown>()
  chain: readonly MadeBlock[] = []
  readonly reorgDepths: number[] = []
  readonly #byHash = new Map<string, Block>()
  readonly #random: Random
  readonly #states: readonly State[]
  readonly #oracle: FakeNode
  #canonical: Block[] = []

  private constructor(random: Random, states: readonly State[], history: readonly MadeBlock[]) {
    this.#random = random
    this.#states = states
    this.#oracle = referenceNode(history, states)
    for (const made of history) this.#publish(this.#canonical.length, [made], Number.NEGATIVE_INFINITY)
  }

  static async make(seed: number): Promise<Truth> {
    const random = new Random(seed)
    const states = await makeStates(random)
    return new Truth(random, states, await makeBranch(undefined, HISTORY, random, states))
  }

  get tip(): Block {
    return this.blocks.at(-1) as Block
  }

  /** Undefined for a block that is forged. */
  withHash(hash: string): Block | undefined {
    return this.#byHash.get(hash)
  }

  at(number: number): Block | undefined {
    return this.#canonical[number]
  }

  /** The chain never returns to a branch that it has left. */
  isOrphan(block: Block): boolean {
    return this.at(block.number) !== block
  }

  nodeOf(chain: readonly MadeBlock[]): FakeNode {
    return referenceNode(chain, this.#states)
  }

  /** Valid blocks that the chain does not take. */
  forge(parent: MadeBlock, count: number, random: Random): Promise<MadeBlock[]> {
    return makeBranch(parent, count, random, this.#states)
  }

  /** One new block, or now and then a reorg, of which a few are deep. */
  step(): Promise<void> {
    const random = this.#random
    if (!random.chance(0.08)) return this.advance(0, 1)
    const depth = random.chance(0.1) ? random.int(4, FINALITY_DEPTH - 8) : random.int(1, 3)
    return this.advance(depth, depth + random.int(0, 1))
  }

  /** Puts `count` new blocks in place of the last `depth`. */
  async advance(depth: number, count: number): Promise<void> {
    const kept = this.#canonical.length - depth
    const branch = await makeBranch(this.at(kept - 1)?.made, count, this.#random, this.#states)
    if (depth > 0) this.reorgDepths.push(depth)
    this.#publish(kept, branch, performance.now())
    this.#oracle.chain = this.chain
    await Promise.all([...this.followers].map((follow) => follow()))
  }

  /** What an honest node whose tip is `head` answers. */
  async answerAt(head: Block, { method, params }: Call): Promise<Outcome> {
    const orphans: MadeBlock[] = []
    let base = head
    for (; this.isOrphan(base); base = base.parent as Block) orphans.unshift(base.made)
    this.#oracle.chain = this.chain.slice(0, base.number + 1).concat(orphans)
    try {
      return { result: await this.#oracle.request(method, params) }
    } catch (error) {
      if (!(error instanceof RpcError)) throw error
      return { error: { code: error.code, message: error.message, data: error.data } }
    }
  }

  #publish(kept: number, branch: readonly MadeBlock[], now: number): void {
    for (const block of this.blocks.slice(-FINALITY_DEPTH)) {
      if (block.passedAt === Number.POSITIVE_INFINITY) block.passedAt = now
    }
    this.#canonical = this.#canonical.slice(0, kept)
    for (const made of branch) {
      const [number, parent, serial] = [this.#canonical.length, this.#canonical.at(-1), this.blocks.length]
      const block: Block = { made, number, parent, serial, passedAt: Number.POSITIVE_INFINITY }
      this.blocks.push(block)
      this.#canonical.push(block)
      this.#byHash.set(made.block.hash, block)
    }
    this.chain = this.chain.slice(0, kept).concat(branch)
  }
}

async function makeBranch(
  parent: MadeBlock | undefined,
  count: number,
  random: Random,
  states: readonly State[],
): Promise<MadeBlock[]> {
  const branch: MadeBlock[] = []
  while (branch.length < count) {
    const last = branch.at(-1) ?? parent
    const number = last ? Number(last.block.number) + 1 : 0
    const spec = {
      salt: random.int(0, 1e9),
      timestamp: FIRST_TIMESTAMP + Math.floor((number * BLOCK_MS) / 1000),
      transactions: someTransactions(random),
      withdrawals: random.int(0, 2),
      stateRoot: random.pick(states).stateRoot,
    }
    branch.push(await makeBlock(spec, last))
    // The providers share this thread, and a long branch must not stall them.
    await yieldToSockets()
  }
  return branch
}
