import type { Hardfork } from '../../config/config.ts'
import { arbitrum } from './arbitrum.ts'
import { CHAIN_TABLE } from './chain-table.ts'
import { ethereum } from './ethereum.ts'
import type { BlobFork, Certainty, ChainRules, Family } from './family.ts'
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
  readonly hardfork?: Hardfork | undefined
}

export function rulesFor(chainId: number, overrides: RuleOverrides = {}): ChainRules {
  const known = KNOWN_CHAINS.get(chainId)
  const forks = overrides.blobSchedule?.toSorted((a, b) => a.timestamp - b.timestamp)
  const usual = known?.family.name ?? CHAIN_TABLE.find(([id]) => id === chainId)?.[2]
  const set = overrides.family ?? (overrides.hardfork && !usual ? ethereum.name : undefined)
  const name = set ?? usual
  // Naming a known chain's own family keeps what is known of its history.
  const family = [...(known ? [known.family] : []), ...families].find((each) => each.name === name)
  const isStrict = name === ethereum.name && (set !== undefined || known?.certainty === 'strict')
  const certainty: Certainty = isStrict ? 'strict' : family ? 'known' : 'unknown'
  return {
    chainId,
    family: family ?? ethereum,
    certainty,
    blobSchedule: forks ? { forks, knownUntil: Number.POSITIVE_INFINITY } : known?.blobSchedule,
    evm: family === known?.family ? known?.evm : undefined,
    hardfork: overrides.hardfork,
    forkTimes: [...(known?.forkTimes ?? family?.forkTimes ?? []), ...(forks ?? []).map(({ timestamp }) => timestamp)],
  }
}

/** All that a job needs to know of a chain's rules. Unlike them, it can be sent to another thread. */
export type RulesName = Pick<ChainRules, 'chainId' | 'certainty'> & { readonly family: string }

export function nameOf({ chainId, certainty, family }: ChainRules): RulesName {
  return { chainId, certainty, family: family.name }
}

/** Without the configured blob schedule, which no job uses. */
export function rulesNamed({ chainId, certainty, family }: RulesName): ChainRules {
  return { ...rulesFor(chainId, { family }), certainty }
}

/** For people: "Base (on Ethereum)". Nothing for a chain that viem does not list. */
export function describeChain(chainId: number): string | undefined {
  const [, name, , parentId] = CHAIN_TABLE.find(([id]) => id === chainId) ?? []
  const parent = CHAIN_TABLE.find(([id]) => id === parentId)?.[1]
  return KNOWN_CHAINS.get(chainId)?.name ?? (parent ? `${name} (on ${parent})` : name)
}

/** The name of a family that has this transaction type. */
export function familyWithType(type: number): string | undefined {
  return families.find(({ transactionTypes }) => transactionTypes.has(type))?.name
}
