import { arbitrum } from './arbitrum.ts'
import { ethereum } from './ethereum.ts'
import type { BlobFork, ChainRules, Family } from './family.ts'
import { KNOWN_CHAINS } from './known-chains.ts'
import { opStack } from './op-stack.ts'
import { opaque } from './opaque.ts'
import { polygon } from './polygon.ts'

/** A new family is one file beside this one, and one entry here. `known-chains.ts` maps chain ids to them. */
const families: readonly Family[] = [ethereum, opStack, arbitrum, polygon, opaque]
export const FAMILY_NAMES: readonly string[] = families.map(({ name }) => name)

export interface RuleOverrides {
  readonly family?: string | undefined
  readonly blobSchedule?: readonly BlobFork[] | undefined
}

export function rulesFor(chainId: number, overrides: RuleOverrides = {}): ChainRules {
  const known = KNOWN_CHAINS.get(chainId)
  const forks = overrides.blobSchedule?.toSorted((a, b) => a.timestamp - b.timestamp)
  const name = overrides.family ?? known?.family.name
  return {
    chainId,
    // Naming a known chain's own family keeps what is known of its history.
    family: [...(known ? [known.family] : []), ...families].find((family) => family.name === name) ?? ethereum,
    blobSchedule: forks ? { forks, knownUntil: Number.POSITIVE_INFINITY } : known?.blobSchedule,
  }
}
