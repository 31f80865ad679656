// Slots, periods and forks of a beacon chain, and what differs between the forks.
import type { BeaconForkName, BeaconNetwork } from '../../config/config.ts'
import { Unverifiable } from '../../verify/errors.ts'

/** The generalized indices are those of `specs/<fork>/light-client/sync-protocol.md` in the consensus specifications. */
export interface ForkRules {
  /** Under a header's `state_root`. */
  readonly finalized: number
  readonly currentCommittee: number
  readonly nextCommittee: number
  /** Under its `body_root`: the execution block's hash, and until Gloas the header of its whole payload. */
  readonly blockHash: number
  readonly payload?: { readonly gindex: number; readonly fields: number }
  /** The weak subjectivity period. After it, enough validators may have exited to sign another chain at no cost. */
  readonly maxCheckpointEpochs: number
}

const CAPELLA: ForkRules = {
  finalized: 105,
  currentCommittee: 54,
  nextCommittee: 55,
  blockHash: 412,
  payload: { gindex: 25, fields: 15 },
  maxCheckpointEpochs: 3532,
}
const DENEB: ForkRules = { ...CAPELLA, blockHash: 812, payload: { gindex: 25, fields: 17 } }
const ELECTRA: ForkRules = { ...DENEB, finalized: 169, currentCommittee: 86, nextCommittee: 87 }
const GLOAS: ForkRules = {
  finalized: 735,
  currentCommittee: 2945,
  nextCommittee: 2946,
  blockHash: 2856,
  maxCheckpointEpochs: 1575,
}

const RULES: Partial<Record<BeaconForkName, ForkRules>> = {
  capella: CAPELLA,
  deneb: DENEB,
  electra: ELECTRA,
  fulu: ELECTRA,
  gloas: GLOAS,
}

export function forkAt(
  { forks, slotsPerEpoch }: BeaconNetwork,
  slot: number,
): BeaconNetwork['forks'][number] & ForkRules {
  const fork = forks.findLast(({ epoch }) => epoch * slotsPerEpoch <= slot)
  const rules = fork && RULES[fork.name]
  if (!fork || !rules) throw new Unverifiable('beaconProof', 'sent a header from before Capella, which names no block')
  return { ...fork, ...rules }
}

export function periodOf({ slotsPerEpoch, epochsPerPeriod }: BeaconNetwork, slot: number): number {
  return Math.floor(slot / (slotsPerEpoch * epochsPerPeriod))
}

/** When the slot begins, as `Date.now` counts. */
export function timeOf({ genesisTime, secondsPerSlot }: BeaconNetwork, slot: number): number {
  return 1000 * (genesisTime + slot * secondsPerSlot)
}

export function currentSlot({ genesisTime, secondsPerSlot }: BeaconNetwork): number {
  return Math.floor((Date.now() / 1000 - genesisTime) / secondsPerSlot)
}
