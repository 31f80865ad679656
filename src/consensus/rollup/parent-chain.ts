import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { fromHex, type Hex, keccakHex, toWord } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import type { ProvenState } from '../anchor/source.ts'
import type { CanonicalChain } from '../canonical-chain.ts'
import type { HeaderFetcher } from '../header-fetcher.ts'

/** The chain that a rollup settles on. */
export interface ParentChain {
  readonly canonical: CanonicalChain
  readonly upstreams: UpstreamSet
  readonly state: ProvenState
}

/** One look at a rollup's contracts, in the state of a signed block of the parent chain. */
export interface SettlementQuery {
  readonly parent: ParentChain
  readonly signed: TrustedHeader
  readonly contract: Hex
  readonly rollup: { readonly upstreams: UpstreamSet; readonly headers: HeaderFetcher }
  readonly request: RequestContext
}

/** `id` names what is settled. `blockHash` finds its block, which costs more calls, and is needed once for each `id`. */
export interface Settled {
  readonly id: Hex
  blockHash(): Promise<Hex>
}

export async function readSlot(
  { parent, signed, request }: SettlementQuery,
  address: Hex,
  slot: number | Hex,
): Promise<Hex> {
  return (await parent.state.slots(signed, address, [toWord(slot)], request))[0] as Hex
}

export async function readAddress(query: SettlementQuery, address: Hex, slot: number): Promise<Hex> {
  return `0x${(await readSlot(query, address, slot)).slice(-40)}`
}

/** Where Solidity keeps the value of `key`, for a mapping that is declared at `slot`. */
export function mappingSlot(key: Hex, slot: number): Hex {
  return hashWords(toWord(key), toWord(slot))
}

export function hashWords(...words: readonly Hex[]): Hex {
  return keccakHex(fromHex(`0x${words.map((word) => word.slice(2)).join('')}`))
}
