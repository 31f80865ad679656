import type { ChainConfig } from '../../config/config.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import type { Telemetry } from '../../runtime/telemetry.ts'
import type { CanonicalChain } from '../canonical-chain.ts'
import type { HeaderFetcher } from '../header-fetcher.ts'

/** What following the head works with. Each class in this folder picks the fields that it uses. */
export interface HeadDeps extends Telemetry {
  readonly config: ChainConfig
  readonly upstreams: UpstreamSet
  readonly canonical: CanonicalChain
  readonly headers: HeaderFetcher
  /** Aborts when the chain is closed, and ends the work that no request waits for. */
  readonly closing: AbortSignal
}
