import type { Chain } from 'viem'
import * as definitions from 'viem/chains'

/** Every OP Stack chain has this predeploy. */
const GAS_PRICE_ORACLE = '0x420000000000000000000000000000000000000f'

/** viem marks no Orbit chain, so `known-chains.ts` lists those. */
function familyOf(chain: Chain): string | undefined {
  const oracle = chain.contracts?.gasPriceOracle
  if (oracle && 'address' in oracle && oracle.address.toLowerCase() === GAS_PRICE_ORACLE) return 'op-stack'
  // The mark of ZKsync's stack, whose block hashes cannot be recomputed.
  return chain.custom && 'getEip712Domain' in chain.custom ? 'opaque' : undefined
}

/** Where several chains have had one id, only what they have in common is kept. */
function rowOf(id: number, chains: readonly Chain[]): string {
  const common = <T>(read: (chain: Chain) => T): T | undefined =>
    new Set(chains.map(read)).size === 1 ? read(chains[0] as Chain) : undefined
  const [name] = chains.map((chain) => chain.name).sort((a, b) => a.length - b.length)
  const cells = [id, name, common(familyOf), common((chain) => chain.sourceId)]
  const filled = cells.slice(0, cells.findLastIndex((cell) => cell !== undefined) + 1)
  return `  [${filled.map((cell) => JSON.stringify(cell ?? null)).join(', ')}],`
}

/** The text of `chain-table.ts`. */
export function chainTable(): string {
  const all = Object.values(definitions as Record<string, unknown>).filter(
    (each): each is Chain => typeof Object(each).id === 'number',
  )
  const ids = [...new Set(all.map(({ id }) => id))].sort((a, b) => a - b)
  const rows = ids.map((id) =>
    rowOf(
      id,
      all.filter((chain) => chain.id === id),
    ),
  )
  return `// Written by \`npm run chains\` from the definitions in viem (MIT licence, weth, LLC). Corrections go in known-chains.ts.

type Row = readonly [id: number, name: string, family?: string | null, parentId?: number]

// biome-ignore format: generated
export const CHAIN_TABLE: readonly Row[] = [
${rows.join('\n')}
]
`
}
