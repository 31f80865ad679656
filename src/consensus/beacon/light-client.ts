import type { BeaconAnchorConfig } from '../../config/config.ts'
import { sleep } from '../../runtime/async.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { UpstreamStatus } from '../../runtime/status.ts'
import type { Fault } from '../../upstream/failure.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { asList } from '../../verify/claims.ts'
import type { AnchorSource, SignedBlock } from '../anchor/source.ts'
import type { HeadDeps } from '../head/deps.ts'
import { askBeacon, type BeaconRequest } from './beacon.ts'
import { type LightHeader, readBootstrap, readUpdate } from './messages.ts'
import { currentSlot, periodOf, timeOf } from './network.ts'
import { LightClientStore } from './store.ts'

/** About a megabyte. */
const UPDATES_AT_ONCE = 16
/** An update is published a third into the slot after its block. A late one is asked for this often in a slot. */
const PUBLISHED_AFTER = 1 / 3
const POLLS_PER_SLOT = 4
/** A checkpoint is finalized two epochs after its own. */
const FINALITY_EPOCHS = 2
const NEW_CHECKPOINT = 'Get a new one with `verirpc checkpoint`, set it as anchor.checkpoint, and restart'

type Deps = Pick<HeadDeps, 'config' | 'canonical' | 'log' | 'closing'>

/** Follows a beacon chain. Each beacon is polled on its own and feeds the one store, so any honest one is enough. */
export class LightClient implements AnchorSource {
  readonly followsHead = true
  readonly #deps: Deps
  readonly #config: BeaconAnchorConfig
  readonly #beacons: readonly Upstream[]
  readonly #answering = new Set<Upstream>()
  /** The roots that it may start from, the saved one first. Those that prove too old are taken out. */
  #roots: readonly Hex[]
  #store: LightClientStore | undefined
  #savedSlot = 0
  /** Set once nothing is left to start from. */
  #expiry: string | undefined

  constructor(deps: Deps, config: BeaconAnchorConfig, beacons: readonly Upstream[]) {
    this.#deps = deps
    this.#config = config
    this.#beacons = beacons
    // Another checkpoint is the operator's word that what followed from the old one no longer counts.
    const saved = deps.canonical.saved.lightClient
    const isBinding = saved?.checkpoint === config.checkpoint
    this.#roots = isBinding ? [saved.root, config.checkpoint] : [config.checkpoint]
    if (isBinding) this.#savedSlot = saved.slot
  }

  get maxAge(): number {
    return this.#deps.config.maxHeadAge
  }

  get head(): SignedBlock | undefined {
    return this.#store && this.#blockOf(this.#store.head)
  }

  get finalized(): SignedBlock | undefined {
    return this.#store && this.#blockOf(this.#store.finalized)
  }

  get problem(): string | undefined {
    const details = this.#beacons.flatMap(({ name, problem }) => (problem ? `${name} ${problem}` : []))
    if (this.#expiry || details.length === 0) return this.#expiry
    if (this.#store) return details.join('; ')
    return `no beacon has served the checkpoint (${details.join('; ')}). If they are up, and match anchor.network, they have forgotten it. ${NEW_CHECKPOINT}`
  }

  get beacons(): UpstreamStatus[] {
    return this.#beacons.map((beacon) => ({ ...beacon.status(undefined), answering: this.#answering.has(beacon) }))
  }

  async start(onUpdate: () => void): Promise<void> {
    const firstPolls = this.#beacons.map((beacon) => this.#poll(beacon).then(onUpdate))
    for (const [index, beacon] of this.#beacons.entries())
      void firstPolls[index]?.then(() => this.#follow(beacon, onUpdate))
    await Promise.all(firstPolls)
  }

  async #follow(beacon: Upstream, onUpdate: () => void): Promise<void> {
    const { closing } = this.#deps
    while (!this.#expiry) {
      await sleep(this.#pause, closing)
      if (closing.aborted) return
      if (!beacon.health.isBackingOff && !beacon.client.isPaused) await this.#poll(beacon).then(onUpdate)
    }
  }

  get #pause(): number {
    const { network } = this.#config
    const slotMs = 1000 * network.secondsPerSlot
    const nextAt = timeOf(network, (this.#store?.head.slot ?? 0) + 2) + PUBLISHED_AFTER * slotMs
    return this.#deps.config.pollInterval ?? Math.max(nextAt - Date.now(), slotMs / POLLS_PER_SLOT)
  }

  async #poll(beacon: Upstream): Promise<void> {
    const { log, closing } = this.#deps
    // One beacon may have served only the checkpoint, from which the others cannot go on, so the saved root is still sought.
    const isBehind = (this.#store?.finalized.slot ?? -1) < this.#savedSlot
    const fault = (isBehind ? await this.#bootstrap(beacon) : undefined) ?? (await this.#update(beacon))
    if (closing.aborted) return
    this.#save()
    if (fault && !beacon.problem) log.warn({ upstream: beacon.name }, `beacon ${fault.message}`)
    if (!fault && beacon.problem) log.info({ upstream: beacon.name }, 'beacon answers again')
    beacon.problem = fault?.message
    beacon.assess(undefined)
    if (fault) this.#answering.delete(beacon)
    else this.#answering.add(beacon)
  }

  async #bootstrap(beacon: Upstream): Promise<Fault | undefined> {
    const { network } = this.#config
    let fault: Fault | undefined
    for (const root of this.#roots) {
      const request = { route: 'bootstrap', rest: `/${root}` } as const
      const failed = await this.#ask(beacon, request, (reply) => {
        const store = new LightClientStore(network, root, readBootstrap(reply, network))
        if (Date.now() > store.expiresAt)
          this.#expire(
            store,
            this.#roots.filter((each) => each !== root),
          )
        else if (store.finalized.slot > (this.#store?.finalized.slot ?? -1)) this.#store = store
      })
      if (this.#store) return undefined
      fault ??= failed
    }
    return fault
  }

  async #update(beacon: Upstream): Promise<Fault | undefined> {
    const store = this.#store
    if (!store) return undefined
    if (Date.now() > store.expiresAt) return void this.#expire(store, [])
    const { network } = this.#config
    const apply = (reply: unknown): Promise<void> => store.apply(readUpdate(reply, network))
    const applyAll = async (reply: unknown): Promise<void> => {
      for (const update of asList(reply, 'the updates').slice(0, UPDATES_AT_ONCE)) await apply(update)
    }
    const slot = currentSlot(network)
    // A server may send fewer than it was asked for. The loop ends when a reply brings no new committee.
    for (let known = -1; store.lastPeriod > known && store.lastPeriod < periodOf(network, slot); ) {
      known = store.lastPeriod
      const rest = `?start_period=${known}&count=${Math.min(UPDATES_AT_ONCE, periodOf(network, slot) - known)}`
      const fault = await this.#ask(beacon, { route: 'updates', rest }, applyAll)
      if (fault) return fault
    }
    const epochsBehind =
      Math.floor(slot / network.slotsPerEpoch) - Math.ceil(store.finalized.slot / network.slotsPerEpoch)
    const fault = await this.#ask(beacon, { route: 'optimistic_update' }, apply)
    if (epochsBehind <= FINALITY_EPOCHS && this.#deps.config.pollInterval === undefined) return fault
    return (await this.#ask(beacon, { route: 'finality_update' }, apply)) ?? fault
  }

  async #ask(beacon: Upstream, request: BeaconRequest, take: (reply: unknown) => unknown): Promise<Fault | undefined> {
    const { config, closing } = this.#deps
    const outcome = await askBeacon(beacon, request, take, { timeout: config.timeout, closing })
    return 'fault' in outcome ? outcome.fault : undefined
  }

  #expire({ finalized, expiresAt }: LightClientStore, rootsLeft: readonly Hex[]): void {
    this.#roots = rootsLeft
    if (rootsLeft.length > 0 || this.#expiry) return
    const time = timeOf(this.#config.network, finalized.slot)
    const [age, limit] = [Date.now(), expiresAt].map((end) => ((end - time) / 86_400_000).toFixed(1))
    this.#expiry = `the checkpoint is too old: the newest that is known is from ${age} days ago, and the limit is ${limit}. ${NEW_CHECKPOINT}`
    this.#deps.log.error(this.#expiry)
  }

  #save(): void {
    const finalized = this.#store?.finalized
    if (!finalized || finalized.slot <= this.#savedSlot) return
    const { root, slot } = finalized
    this.#savedSlot = slot
    this.#deps.canonical.store?.save({ lightClient: { checkpoint: this.#config.checkpoint, root, slot } })
  }

  #blockOf({ block, slot }: LightHeader): SignedBlock {
    return { ...block, time: timeOf(this.#config.network, slot) }
  }
}
