import type { Lane } from '../../src/runtime/request.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import { type Call, resultIn, type Transport } from '../../src/upstream/transport.ts'
import { FakeNode, RpcError } from '../support/chain/node.ts'
import { FINALITY_DEPTH } from './history.ts'
import type { Oracle } from './oracle.ts'
import type { Random } from './random.ts'
import type { Block } from './tree.ts'

export type Outage = 'hangs' | 'unreachable' | 'errors'
export type Answer = (call: Call, honest: FakeNode) => Promise<unknown>

export interface Traits {
  readonly name: string
  readonly operator: string
  /** The longest that a call takes, each way. */
  readonly latency: number
  /** The same, for all but the calls that follow the head. */
  readonly dataLatency: number
  readonly forgetsOrphans: boolean
  /** Says when it has a new block, as over a WebSocket. */
  readonly pushes: boolean
}

export function nodeAt(tip: Block): FakeNode {
  const chain = tip.path.map(({ made }) => made)
  const node = new FakeNode(chain, { finalityDepth: FINALITY_DEPTH })
  // Both results tell which block they were run on, though not in a field that verirpc could check.
  const hashOf = async (method: string, id: string) => {
    const block = await node.request(method, [id, false])
    if (!block) throw new RpcError(-32000, 'header not found')
    return block.hash
  }
  node.methods.eth_call = (_, id) =>
    id.blockHash ? hashOf('eth_getBlockByHash', id.blockHash) : hashOf('eth_getBlockByNumber', id)
  node.methods.trace_replayBlockTransactions = async (number) => [
    { output: await hashOf('eth_getBlockByNumber', number) },
  ]
  return node
}

/** A node, and the network on the way to it. */
export class Provider implements Transport {
  readonly traits: Traits
  /** Those under way, which may overlap. */
  readonly outages = new Set<{ readonly kind: Outage }>()
  answer: Answer = ({ method, params }, honest) => honest.request(method, params)
  calls = 0
  readonly #random: Random
  readonly #oracle: Oracle
  #node: FakeNode
  #onHead: (() => void) | undefined

  constructor(traits: Traits, tip: Block, random: Random, oracle: Oracle) {
    this.traits = traits
    this.#node = nodeAt(tip)
    this.#random = random
    this.#oracle = oracle
  }

  moveTo(tip: Block): void {
    if (this.traits.forgetsOrphans) this.#node = nodeAt(tip)
    else this.#node.chain = tip.path.map(({ made }) => made)
    if (this.traits.pushes && this.outages.size === 0) this.#onHead?.()
  }

  watchHeads(onHead: (() => void) | undefined): void {
    this.#onHead = onHead
  }

  send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    this.calls++
    if (call.params[0] === 'latest') this.#oracle.polledAt.push(performance.now())
    return new Promise((resolve, reject) => {
      const abort = () => reject(new CallFailure('timeout'))
      if (signal.aborted) return abort()
      signal.addEventListener('abort', abort)
      const latency = lane === 'head' || call.params[0] === 'finalized' ? this.traits.latency : this.traits.dataLatency
      const travel = (then: () => void) => setTimeout(then, this.#random.int(1, latency))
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
