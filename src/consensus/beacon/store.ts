// The light client's rules, from `specs/altair/light-client/sync-protocol.md` in the consensus specifications. Two are
// stricter here: every update needs two thirds of the seats, and none is ever forced after a period without finality.
import { concatBytes } from '@noble/hashes/utils.js'
import type { BeaconNetwork } from '../../config/config.ts'
import { fromHex, type Hex } from '../../runtime/bytes.ts'
import { LARGE_JOB, runJob } from '../../runtime/jobs.ts'
import { Mismatch, Unverifiable } from '../../verify/errors.ts'
import type { Bootstrap, Committee, LightHeader, Update } from './messages.ts'
import { currentSlot, forkAt, periodOf, timeOf } from './network.ts'
import { signatureJob } from './signature.ts'
import { bytesRoot, hashPair } from './ssz.ts'

const DOMAIN_SYNC_COMMITTEE: Uint8Array = Uint8Array.of(7, 0, 0, 0)
const FROM_THE_FUTURE = "sent a block from the future: check this machine's clock, and any times in anchor.network"

/** What has been verified of one beacon chain, starting from a block that the operator trusts. */
export class LightClientStore {
  #head: LightHeader
  #finalized: LightHeader
  readonly #network: BeaconNetwork
  /** By period, from that of the finalized block on. */
  readonly #committees = new Map<number, Committee>()

  constructor(network: BeaconNetwork, trustedRoot: Hex, { header, committee }: Bootstrap) {
    if (header.root !== trustedRoot) throw new Mismatch('beaconProof')
    // It would count as recent until its time had come.
    if (header.slot > currentSlot(network)) throw new Unverifiable('beaconProof', FROM_THE_FUTURE)
    this.#network = network
    this.#head = header
    this.#finalized = header
    this.#committees.set(periodOf(network, header.slot), committee)
  }

  /** The newest signed block. */
  get head(): LightHeader {
    return this.#head
  }

  get finalized(): LightHeader {
    return this.#finalized
  }

  /** The last period whose committee is known. */
  get lastPeriod(): number {
    return Math.max(...this.#committees.keys())
  }

  /** From then on, as `Date.now` counts, the committees that it knows can no longer be trusted. */
  get expiresAt(): number {
    const network = this.#network
    const { maxCheckpointEpochs } = forkAt(network, Math.max(this.#finalized.slot, currentSlot(network)))
    return timeOf(network, this.#finalized.slot + maxCheckpointEpochs * network.slotsPerEpoch)
  }

  /** Takes what is new in the update, and throws if that is not signed. One that has nothing new is not checked. */
  async apply(update: Update): Promise<void> {
    if (!this.#hasNews(update)) return
    await this.#checkSignature(update)
    // Read only now, since another update may have been taken meanwhile.
    const { attested, finalized, nextCommittee } = update
    const nextPeriod = this.#newPeriodIn(update)
    if (nextPeriod !== undefined) this.#committees.set(nextPeriod, nextCommittee as Committee)
    if (attested.slot > this.#head.slot) this.#head = attested
    if (finalized && finalized.slot > this.#finalized.slot) this.#finalized = finalized
    for (const period of this.#committees.keys()) {
      if (period < periodOf(this.#network, this.#finalized.slot)) this.#committees.delete(period)
    }
  }

  #hasNews(update: Update): boolean {
    const { attested, finalized } = update
    const movesFinality = !!finalized && finalized.slot > this.#finalized.slot
    return attested.slot > this.#head.slot || movesFinality || this.#newPeriodIn(update) !== undefined
  }

  /** A fork can have another next committee, so one is taken only once a block of the period before it is final. */
  #newPeriodIn({ attested, finalized, nextCommittee }: Update): number | undefined {
    const period = periodOf(this.#network, attested.slot)
    const isFinal = !!finalized && periodOf(this.#network, finalized.slot) === period
    return nextCommittee && isFinal && period === this.lastPeriod ? period + 1 : undefined
  }

  /** Honest servers pass on updates with few signers, and may be ahead of this process, so neither is a lie. */
  async #checkSignature({ attested, finalized, signatureSlot, hasSigned, signature }: Update): Promise<void> {
    const network = this.#network
    const unverifiable = (why: string): Unverifiable => new Unverifiable('beaconSignature', why)
    if (signatureSlot <= attested.slot || (finalized && finalized.slot > attested.slot))
      throw new Mismatch('beaconSignature')
    if (signatureSlot > currentSlot(network)) throw unverifiable(FROM_THE_FUTURE)
    const committee = this.#committees.get(periodOf(network, signatureSlot))
    if (!committee) throw unverifiable('has not shown the committee that signed its update')
    const absentKeys = committee.keys.filter((_, seat) => !hasSigned[seat])
    if (3 * absentKeys.length > committee.keys.length)
      throw unverifiable('sent an update that under two thirds have signed')
    // The committee signed in the slot before the one whose block holds the signature.
    const { version } = forkAt(network, signatureSlot - 1)
    const forkData = hashPair(bytesRoot(fromHex(version)), fromHex(network.genesisValidatorsRoot))
    const message = hashPair(fromHex(attested.root), concatBytes(DOMAIN_SYNC_COMMITTEE, forkData.subarray(0, 28)))
    const input = { message, signature, aggregateKey: committee.aggregateKey, absentKeys }
    if (!(await runJob(signatureJob, input, { size: LARGE_JOB }))) throw new Mismatch('beaconSignature')
  }
}
