// A node that answers calls about a synthetic chain as Geth would, with no socket.
import { type LogJson, type MadeBlock, tipOf } from '../chain.ts'

/** Throw it from a hook or a method to answer with a JSON-RPC error. */
export class RpcError extends Error {
  readonly code: number
  readonly data: unknown

  constructor(code: number, message: string, data?: unknown) {
    super(message)
    this.code = code
    this.data = data
  }
}

export interface Call {
  readonly method: string
  readonly params: readonly unknown[]
}

// biome-ignore lint/suspicious/noExplicitAny: a test tampers with replies in ways that no type should allow
type Json = any

/** `next` gives the honest answer, to this call or another, as a copy that the hook may change. */
export type Hook = (call: Call, next: (call?: Call) => Promise<Json>) => unknown
export type Method = (...params: Json[]) => unknown

export interface NodeOptions {
  /** The chain's own, unless the node is to be on the wrong network. */
  chainId?: number
  /** How far `finalized` trails the tip; `safe` trails by half as much. */
  finalityDepth?: number
}

interface LogQuery {
  fromBlock?: string | null
  toBlock?: string | null
  blockHash?: string | null
  address?: string | string[] | null
  topics?: (string | (string | null)[] | null)[] | null
}

/** A block's body is asked for in either way. */
export const GET_BLOCK: readonly string[] = ['eth_getBlockByHash', 'eth_getBlockByNumber']

export class FakeNode {
  /** Every call, in order of arrival. */
  readonly calls: Call[] = []
  chainId: number
  finalityDepth: number
  #chain: readonly MadeBlock[] = []
  #hooks: Hook[] = []
  readonly #blocksByHash = new Map<string, MadeBlock>()
  /** More than one place when branches share a transaction. */
  readonly #placesByHash = new Map<string, { made: MadeBlock; index: number }[]>()

  /** Add or replace entries at will. */
  readonly methods: Record<string, Method> = {
    eth_chainId: () => `0x${this.chainId.toString(16)}`,
    eth_blockNumber: () => tipOf(this.#chain).block.number,
    eth_getBlockByNumber: (tag, full) => blockJson(this.#atHeight(this.#heightOf(tag)), full),
    eth_getBlockByHash: (hash, full) => blockJson(this.#withHash(hash), full),
    eth_getBlockReceipts: (id) => this.#withId(id)?.receipts,
    eth_getUncleByBlockHashAndIndex: (hash, index) => this.#withHash(hash)?.uncles[Number(index)],
    eth_getTransactionByHash: (hash) => {
      const place = this.#placeOf(hash)
      return place?.made.block.transactions[place.index]
    },
    eth_getTransactionReceipt: (hash) => {
      const place = this.#placeOf(hash)
      return place?.made.receipts[place.index]
    },
    eth_getLogs: (query: LogQuery) =>
      this.#blocksIn(query).flatMap(({ receipts }) => receipts.flatMap(({ logs }) => logs).filter(matching(query))),
  }

  constructor(chain: readonly MadeBlock[], { chainId, finalityDepth = 64 }: NodeOptions = {}) {
    this.chainId = chainId ?? tipOf(chain).chainId
    this.finalityDepth = finalityDepth
    this.chain = chain
  }

  get chain(): readonly MadeBlock[] {
    return this.#chain
  }

  /** Grows, rewinds or reorgs the node. Blocks that it held before can still be had by hash. */
  set chain(chain: readonly MadeBlock[]) {
    const before = this.#chain
    this.#chain = chain.slice()
    // The soak does this thousands of times a minute, with a chain of thousands of blocks.
    let shared = 0
    while (shared < chain.length && chain[shared] === before[shared]) shared++
    for (const made of chain.slice(shared)) {
      if (this.#blocksByHash.has(made.block.hash)) continue
      this.#blocksByHash.set(made.block.hash, made)
      made.block.transactions.forEach(({ hash }, index) => {
        this.#placesByHash.set(hash, [...(this.#placesByHash.get(hash) ?? []), { made, index }])
      })
    }
  }

  /** Wraps every call, outside the hooks added so far. Returns the function that removes it. */
  intercept(hook: Hook): () => void {
    this.#hooks = [hook, ...this.#hooks]
    return () => {
      this.#hooks = this.#hooks.filter((other) => other !== hook)
    }
  }

  /** Changes these methods' results: `change` edits the result in place, or returns another. */
  alter(methods: string | readonly string[], change: (result: Json, params: readonly Json[]) => unknown): () => void {
    return this.intercept(async (call, next) => {
      const result = await next()
      const changed = [methods].flat().includes(call.method) ? await change(result, call.params) : undefined
      return changed === undefined ? result : changed
    })
  }

  callsTo(method: string): Call[] {
    return this.calls.filter((call) => call.method === method)
  }

  request(method: string, params: readonly unknown[] = []): Promise<Json> {
    const call = { method, params }
    this.calls.push(call)
    return this.#run(call, this.#hooks)
  }

  async #run(call: Call, [hook, ...inner]: readonly Hook[]): Promise<unknown> {
    if (hook) return (await hook(call, (other = call) => this.#run(other, inner))) ?? null
    const method = Object.hasOwn(this.methods, call.method) ? this.methods[call.method] : undefined
    if (!method) throw new RpcError(-32601, `the method ${call.method} does not exist/is not available`)
    return JSON.parse(JSON.stringify((await method(...call.params)) ?? null))
  }

  #heightOf(tag: unknown): number {
    const tip = Number(tipOf(this.#chain).block.number)
    if (tag === 'latest' || tag === 'pending') return tip
    if (tag === 'earliest') return this.#firstHeight
    if (tag === 'finalized') return Math.max(tip - this.finalityDepth, this.#firstHeight)
    if (tag === 'safe') return Math.max(tip - Math.floor(this.finalityDepth / 2), this.#firstHeight)
    if (typeof tag === 'string' && /^0x(0|[1-9a-f][0-9a-f]*)$/i.test(tag)) return Number(tag)
    throw new RpcError(-32602, 'invalid argument 0: not a block number or tag')
  }

  get #firstHeight(): number {
    return Number(this.#chain[0]?.block.number)
  }

  #atHeight(height: number): MadeBlock | undefined {
    return this.#chain[height - this.#firstHeight]
  }

  #withHash(hash: string): MadeBlock | undefined {
    return this.#blocksByHash.get(hash.toLowerCase())
  }

  #withId(id: string | { blockHash?: string; blockNumber?: string }): MadeBlock | undefined {
    const name = typeof id === 'string' ? id : (id.blockHash ?? id.blockNumber)
    return name?.length === 66 ? this.#withHash(name) : this.#atHeight(this.#heightOf(name))
  }

  /** As in Geth, a transaction is found only in a canonical block. */
  #placeOf(hash: string) {
    const isCanonical = ({ block }: MadeBlock) => this.#atHeight(Number(block.number))?.block.hash === block.hash
    return this.#placesByHash.get(hash.toLowerCase())?.find(({ made }) => isCanonical(made))
  }

  #blocksIn({ blockHash, fromBlock, toBlock }: LogQuery): readonly MadeBlock[] {
    if (blockHash) {
      const made = this.#withHash(blockHash)
      if (!made) throw new RpcError(-32000, 'unknown block')
      return [made]
    }
    const from = this.#heightOf(fromBlock ?? 'latest')
    const to = this.#heightOf(toBlock ?? 'latest')
    if (from > to) throw new RpcError(-32602, 'invalid block range params')
    if (to > this.#heightOf('latest')) throw new RpcError(-32602, 'block range extends beyond current head block')
    if (from < this.#firstHeight) throw new RpcError(4444, 'pruned history unavailable')
    return this.#chain.slice(from - this.#firstHeight, to - this.#firstHeight + 1)
  }
}

function blockJson(made: MadeBlock | undefined, full: boolean): object | undefined {
  if (!made || full) return made?.block
  return { ...made.block, transactions: made.block.transactions.map(({ hash }) => hash) }
}

function matching({ address, topics }: LogQuery): (log: LogJson) => boolean {
  const allows = (wanted: string | (string | null)[] | null | undefined, value: string): boolean => {
    const options = [wanted ?? []].flat()
    return options.length === 0 || options.some((option) => option === null || option.toLowerCase() === value)
  }
  return (log) =>
    allows(address, log.address) &&
    (topics ?? []).every((wanted, at) => at < log.topics.length && allows(wanted, log.topics[at] as string))
}
