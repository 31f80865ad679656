// The rules and defaults of a chain's `anchor`.
import { BEACON_NETWORKS, MAINNET_PRESET } from './beacon-networks.ts'
import {
  BEACON_FORKS,
  type BeaconAnchorConfig,
  type BeaconNetwork,
  type ChainConfig,
  type RollupAnchorConfig,
  type UpstreamConfig,
} from './config.ts'
import type { AddProblem } from './config-error.ts'
import { resolveUpstreams } from './resolve-upstreams.ts'
import type { RawAnchor, RawChain } from './schema/chain.ts'
import type { RawBeacon } from './schema/upstream.ts'

type Rollup = Pick<RawAnchor, 'portal' | 'bridge'> & { readonly parentId: number }

/** By chain id. Upgrades replace the contracts that these two point to, and leave these in place. */
const ROLLUPS: ReadonlyMap<number, Rollup> = new Map<number, Rollup>([
  [10, { parentId: 1, portal: '0xbeb5fc579115071764c7423a4f12edde41f106ed' }],
  [8453, { parentId: 1, portal: '0x49048044d57e1c92a77f79988d21fa8faf74e97e' }],
  [42_161, { parentId: 1, bridge: '0x8315177ab297ba92a06054ce80a67ed4dbd7ed3a' }],
  [42_170, { parentId: 1, bridge: '0xc1ebd02f738644983b6c4b2d440b8e77dde276bd' }],
  [11_155_420, { parentId: 11_155_111, portal: '0x16fc5058f25648194471939df75cf27a2fdc48bc' }],
  [84_532, { parentId: 11_155_111, portal: '0x49f53e41452c74589e85ca1677426ba426459e85' }],
  [421_614, { parentId: 11_155_111, bridge: '0x38f918d0e9f1b721edaa41302e399fa1b79333a9' }],
])

export function resolveAnchor(
  chain: RawChain,
  all: readonly RawChain[],
  upstreams: readonly UpstreamConfig[],
  reportChain: AddProblem,
): ChainConfig['anchor'] {
  const { anchor, chainId } = chain
  const report: AddProblem = (message, ...path) => reportChain(message, 'anchor', ...path)
  if (!anchor)
    return void (chain.minBasis === 'consensus' && reportChain('is consensus, which needs an anchor', 'minBasis'))
  if (chainId === undefined)
    return void reportChain('is missing; an anchored chain does not take it from the upstreams', 'chainId')
  if (chain.family === 'opaque') reportChain('is opaque, whose headers cannot be held to a signed hash', 'family')
  const isBeacon = anchor.beacon ?? anchor.checkpoint ?? anchor.network
  if (!isBeacon === !(anchor.parent ?? anchor.portal ?? anchor.bridge))
    return void report('expected either beacon and checkpoint, or for a rollup, parent')
  if (chain.finalityConfirmations !== undefined)
    reportChain('cannot be used with an anchor, which says what is final', 'finalityConfirmations')
  return isBeacon ? beaconAnchor(anchor, chainId, upstreams, report) : rollupAnchor(anchor, chainId, all, report)
}

/** Beacons are asked one thing at a time, and are sent no transactions. */
export function resolveBeacons(raw: readonly RawBeacon[], report: AddProblem): UpstreamConfig[] {
  const fixed = { sendTransactions: false, maxConcurrency: 4, batchSize: 1, priority: 0, trial: 0 }
  return resolveUpstreams(
    raw.map((each) => ({ ...each, ...fixed })),
    report,
    { key: 'beacon', prefix: 'beacon:' },
  )
}

function beaconAnchor(
  { beacon: raw, checkpoint, network: given }: RawAnchor,
  chainId: number,
  upstreams: readonly UpstreamConfig[],
  report: AddProblem,
): BeaconAnchorConfig | undefined {
  if (!raw) report('is missing; expected the URLs of beacon nodes that serve light clients', 'beacon')
  if (!checkpoint) report('is missing; `verirpc checkpoint` prints one', 'checkpoint')
  const beacon = resolveBeacons(raw ?? [], report)
  for (const [index, { name }] of beacon.entries()) {
    if (upstreams.some((each) => each.name.toLowerCase() === name.toLowerCase()))
      report('repeats that of an upstream', 'beacon', index, 'name')
  }
  const network = resolveNetwork(given, BEACON_NETWORKS.get(chainId), (...args) =>
    report(args[0], 'network', ...args.slice(1)),
  )
  return checkpoint && network && { beacon, checkpoint, network }
}

/** What is given is laid over a known network, so that a new fork takes one line. */
function resolveNetwork(
  given: RawAnchor['network'],
  known: BeaconNetwork | undefined,
  report: AddProblem,
): BeaconNetwork | undefined {
  // Another genesis is another network, whatever the chain id, and has forks of its own.
  const base =
    (given?.genesisValidatorsRoot ?? known?.genesisValidatorsRoot) === known?.genesisValidatorsRoot ? known : undefined
  const forks = BEACON_FORKS.flatMap(
    (name) => [...(given?.forks ?? []), ...(base?.forks ?? [])].find((fork) => fork.name === name) ?? [],
  )
  const network = { ...MAINNET_PRESET, ...base, ...given, forks }
  if (network.genesisTime === undefined || !network.genesisValidatorsRoot || forks.length === 0)
    return void report(
      'expected genesisTime, genesisValidatorsRoot and forks: only those of mainnet, Sepolia, Hoodi and Gnosis are built in',
    )
  if (new Set(given?.forks?.map(({ name }) => name)).size < (given?.forks?.length ?? 0))
    report('lists a fork twice', 'forks')
  const early = forks.find(({ epoch }, index) => epoch < (forks[index - 1]?.epoch ?? 0))
  if (early) report(`has ${early.name} at an epoch below that of the fork before it`, 'forks')
  return network as BeaconNetwork
}

function rollupAnchor(
  anchor: RawAnchor,
  chainId: number,
  all: readonly RawChain[],
  report: AddProblem,
): RollupAnchorConfig | undefined {
  const name = anchor.parent?.toLowerCase()
  const parent = all.find((chain) => chain.name?.toLowerCase() === name)
  if (!name || !parent?.anchor?.beacon)
    return void report('expected the name of a chain in this file that has anchor.beacon', 'parent')
  const known = ROLLUPS.get(chainId)
  const { portal, bridge } = (anchor.portal ?? anchor.bridge) || !known ? anchor : known
  if (known && !(anchor.portal ?? anchor.bridge) && known.parentId !== parent.chainId)
    report(`expected a chain with the id ${known.parentId}, on which this rollup settles`, 'parent')
  if (portal && !bridge) return { parent: name, stack: 'op-stack', contract: portal }
  if (bridge && !portal) return { parent: name, stack: 'arbitrum', contract: bridge }
  return void report(
    "expected one of portal (an OP Stack chain's OptimismPortal) and bridge (an Arbitrum chain's Bridge)",
  )
}
