import type { NodeClient } from '../node/host.ts'

/** By name or by chain id. An id that two chains report without being configured with it leads to neither. */
export function findChain(chains: readonly NodeClient[], route: string): NodeClient | undefined {
  const name = route.toLowerCase()
  const named = chains.find(({ config }) => config.name === name || String(config.chainId) === name)
  if (named) return named
  const reporting = chains.filter(({ upstreams }) => String(upstreams.chainId ?? '') === name)
  return reporting.length === 1 ? reporting[0] : undefined
}

export function describeRoutes(chains: readonly NodeClient[]): string {
  return `no chain at this path; the chains are ${chains.map(({ config }) => `/${config.name}`).join(', ')}`
}
