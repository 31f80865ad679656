import type { Lane } from '../../src/runtime/request.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import { type Call, resultIn, type Transport } from '../../src/upstream/transport.ts'
import { FakeNode, RpcError } from '../support/chain/node.ts'
import { FINALITY_DEPTH } from './history.ts'
import type { Random } from './random.ts'
import type { Block } from './tree.ts'

export type Outage = 'hangs' | 'unreachable' | 'errors'
export type Answer = (call: Call, honest: FakeNode) => Promise<unknown>

export interface Traits {
  readonly name: string
  readonly operator: string
  /** The longest that a call takes, each way. */
  readonly latency: number
  readonly forgetsOrphans: boolean
  /** Says when it has a new block, as over a WebSocket. */
  readonly pushes: boolean
}

export function nodeAt(tip: Block): FakeNode {
  const chain = tip.path.map(({ made }) => made)
  return new FakeNode(chain, { finalityDepth: FINALITY_DEPTH })
}

/** A node, and the network on the way to it. */
export class Provider implements Transport {
  readonly traits: Traits
  /** Those under way, which may overlap. */
  readonly outages = new Set<{ readonly kind: Outage }>()
  answer: Answer = ({ method, params }, honest) => honest.request(method, params)
  calls = 0
  readonly #random: Random
  #node: FakeNode
  #onHead: (() => void) | undefined

  constructor(traits: Traits, tip: Block, random: Random) {
    this.traits = traits
    this.#node = nodeAt(tip)
    this.#random = random
  }

  moveTo(tip: Block): void {
    if (this.traits.forgetsOrphans) this.#node = nodeAt(tip)
    else this.#node.chain = tip.path.map(({ made }) => made)
    if (this.traits.pushes && this.outages.size === 0) this.#onHead?.()
  }

  watchHeads(onHead: (() => void) | undefined): void {
    this.#onHead = onHead
  }

  send(call: Call, _: Lane, signal: AbortSignal): Promise<unknown> {
    this.calls++
    return new Promise((resolve, reject) => {
      const abort = () => reject(new CallFailure('timeout'))
      if (signal.aborted) return abort()
      signal.addEventListener('abort', abort)
      const travel = (then: () => void) => setTimeout(then, this.#random.int(1, this.traits.latency))
      // Answered midway, so a reply can be out of date when it arrives.
      travel(() => {
        const reply = this.#reply(call)
        const arrive = () => {
          signal.removeEventListener('abort', abort)
          reply.then(resolve, reject)
        }
        const leave = () => travel(arrive)
        reply.then(leave, leave)
      })
    })
  }

  async close(): Promise<void> {}

  async #reply(call: Call): Promise<unknown> {
    const [outage] = this.outages
    if (outage?.kind === 'hangs') return new Promise(() => {})
    if (outage?.kind === 'unreachable') throw new CallFailure('unreachable')
    if (outage) return resultIn(undefined, 'Service Unavailable', 503)
    try {
      return await this.answer(call, this.#node)
    } catch (error) {
      if (!(error instanceof RpcError)) throw error
      return resultIn({ error: { code: error.code, message: error.message } }, '', 200)
    }
  }
}
