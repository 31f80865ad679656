import type { BeaconAnchorConfig, RollupAnchorConfig, UpstreamConfig } from '../../config/config.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { Consensus } from '../consensus.ts'
import type { HeadDeps } from '../head/deps.ts'
import type { UpstreamView } from '../head/upstream-view.ts'
import type { ParentChain } from '../rollup/parent-chain.ts'
import { Anchor } from './anchor.ts'
import { Contradictions } from './contradictions.ts'
import { OldBlocks } from './old-blocks.ts'
import type { AnchorSource, ProvenState } from './source.ts'

export interface AnchorDeps extends Omit<HeadDeps, 'canonical' | 'headers'> {
  readonly consensus: Consensus
  readonly state: ProvenState
  openBeacon(config: UpstreamConfig): Upstream
  parentChain(name: string): ParentChain
}

/** Plugs an anchor into the chain. Each kind loads only its own code. */
export async function startAnchor(deps: AnchorDeps, config: BeaconAnchorConfig | RollupAnchorConfig): Promise<void> {
  const { canonical, headers, heights, head } = deps.consensus
  const all = { ...deps, canonical, headers, heights }
  const source: AnchorSource = config.beacon
    ? new (await import('../beacon/light-client.ts')).LightClient(all, config, config.beacon.map(deps.openBeacon))
    : new (await import('../rollup/settlement.ts')).Settlement(all, config, deps.parentChain(config.parent))
  if (deps.closing.aborted) return
  const anchor = new Anchor(all, source, new OldBlocks(all))
  const contradictions = new Contradictions(all, anchor)
  canonical.anchor = anchor
  head.onCounted = (views: readonly UpstreamView[]): void => contradictions.check(views)
  void anchor.start(() => head.recount())
  head.recount()
}
