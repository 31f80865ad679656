import type { NodeClient } from '../node/host.ts'
import { Refusal } from '../quorum/refusal.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Account } from '../verify/account.ts'
import { type BlockHeader, type BlockRef, TrustedHeader } from '../verify/block-header.ts'
import type { BlockLists, VerifiedData } from './refute.ts'

/** The data about a claim's block, from a chain's upstreams. `open` is called only once some is needed. */
export function dataFromChain(block: BlockRef, open: () => Promise<NodeClient>, signal: AbortSignal): VerifiedData {
  const step = async <T>(work: (chain: NodeClient, request: RequestContext) => Promise<T>): Promise<T> => {
    const chain = await open()
    return withDeadline(chain.config.timeout, (request) => work(chain, request), signal)
  }
  const headerOf = async ({ consensus }: NodeClient, hash: Hex, request: RequestContext): Promise<TrustedHeader> => {
    const found = await consensus.headerByHash(hash, request)
    if (found instanceof TrustedHeader && found.encoded) return found
    throw new Refusal('unavailable', `the upstreams have no block ${hash}: it is orphaned or invented`)
  }
  return {
    headers: (from: number): Promise<BlockHeader[]> =>
      step(async (chain, request) =>
        (await chain.consensus.heights.range(from, await headerOf(chain, block.hash, request), request)).toReversed(),
      ),
    lists: ({ hash }: BlockHeader): Promise<BlockLists> =>
      step(async (chain, request) => {
        const header = await headerOf(chain, hash, request)
        const [receipts, body] = await chain.execution.blocks.proven.receiptsWithBody(header, request)
        return { receipts: receipts.value, transactions: body.value.transactions }
      }),
    account: (address: Hex, slots: readonly Hex[]): Promise<Account> =>
      step(async (chain, request) => {
        const query = { header: await headerOf(chain, block.hash, request), address, request, needsProof: true }
        const account = await chain.execution.state.account(query, slots)
        if (account) return account.value
        throw new Refusal('unavailable', `no upstream proves the state at block ${block.number}`)
      }),
    canonical: (): Promise<BlockHeader> =>
      step(async ({ consensus }, request) => {
        const header = await consensus.at(block.number, request)
        if (header?.encoded) return header
        throw new Refusal('unavailable', `the chain has no block ${block.number} yet`)
      }),
  }
}
