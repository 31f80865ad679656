import type { NewestBlocks } from '../execution/newest-blocks.ts'
import { recentOfEach } from '../runtime/recent.ts'
import type { ChainStatus } from '../runtime/status.ts'
import type { FaultObserver, Upstream } from '../upstream/upstream.ts'
import type { Services } from './method.ts'

interface OtherParts {
  readonly beacons: readonly Upstream[]
  readonly removed: readonly Upstream[]
  readonly newestBlocks: NewestBlocks
  readonly observer: FaultObserver | undefined
}

export function statusOf(
  { config, upstreams, consensus, events }: Services,
  { beacons, removed, newestBlocks, observer }: OtherParts,
): ChainStatus {
  const { head, restored, finalized = restored, haltReason, anchor } = consensus.canonical
  const reason = consensus.head.isReady ? newestBlocks.problem : consensus.head.explainUnreadiness()
  const ready = reason === undefined
  const ageSeconds = Math.max(0, Math.round(Date.now() / 1000 - (head?.timestamp ?? 0)))
  const lies = [...upstreams.all, ...beacons, ...removed].flatMap(({ health }) => health.recentLies)
  const { confirmedMs } = consensus.head
  const confirmedSeconds = Number.isFinite(confirmedMs) ? Math.round(confirmedMs / 1000) : null
  // An idle chain's head is as old as its last poll, and a settled one is days old.
  const stalled =
    ageSeconds - (confirmedSeconds ?? 0) > config.maxHeadAge / 1000 &&
    !(config.anchor?.parent && config.minBasis === 'consensus')
  consensus.head.assessUpstreams()
  return {
    name: config.name,
    chainId: upstreams.chainId ?? null,
    family: upstreams.chainId === undefined ? null : upstreams.rules.family.name,
    unknownForms: [...upstreams.unknownForms.seen.values()],
    unknownFork: consensus.forks.unknownFork,
    ready,
    halted: haltReason !== undefined,
    reason: reason ?? null,
    quorum: upstreams.quorum,
    operators: upstreams.operators.length,
    spareOperators: ready ? consensus.head.spareOperators : 0,
    head: head ? { number: head.number, hash: head.hash, ageSeconds, confirmedSeconds, stalled } : null,
    finalized: finalized ? { number: finalized.number, hash: finalized.hash } : null,
    eventLag: Math.max(events.heads.lag, events.logs.lag),
    upstreams: upstreams.all.map((upstream) => upstream.status(head?.number)),
    removedUpstreams: removed.map((upstream) => upstream.status(undefined)),
    observing: null,
    trials: [],
    recentLies: recentOfEach(lies.sort((a, b) => Date.parse(b.time) - Date.parse(a.time))),
    archive: consensus.history?.status() ?? null,
    minBasis: config.minBasis,
    anchor: anchor?.status() ?? null,
    recentFindings: observer?.findings ?? [],
  }
}
