import type { ChainClient } from '../../../src/client.ts'
import type { BeaconAnchorConfig } from '../../../src/config/config.ts'
import { Clock } from '../clock.ts'
import { openChain } from '../open-chain.ts'
import { Provider } from '../provider.ts'
import { Random } from '../random.ts'
import { onClock } from '../simulate.ts'
import { anyBlock, type Block, blockOn, leadsTo, nameOf, TRUNK } from '../tree.ts'
import { Cartel } from './cartel.ts'
import { AnchoredOracle } from './oracle.ts'
import { READS, Readers, type ReadKind, type Served, type Target } from './readers.ts'
import { planSchedule, type Schedule, SIGNED_AFTER_MS, SLOT_MS, type Slot } from './schedule.ts'
import { SimulatedSource, startAnchored } from './source.ts'
import { Subscriber } from './subscriber.ts'

const READS_PER_SLOT = 3
/** How long catching up may take: the longest backoff, two timeouts, and the lag of a node and of a signature. */
const CATCH_UP_SLOTS = 13

/** Runs one anchored schedule. The oracle holds the first fault, if there was one. */
export async function simulateAnchored(seed: number): Promise<AnchoredOracle> {
  const random = new Random(seed)
  const schedule = planSchedule(random)
  const clock = new Clock()
  const oracle = new AnchoredOracle(clock)
  const start = await blockOn(TRUNK, (schedule.slots[0] as Slot).number)
  await onClock(clock, oracle, () => new Run(schedule, start, random, clock, oracle).play())
  return oracle
}

class Run {
  readonly #schedule: Schedule
  readonly #random: Random
  readonly #clock: Clock
  readonly #oracle: AnchoredOracle
  readonly #providers: readonly Provider[]
  readonly #chain: ChainClient
  readonly #cartel: Cartel
  readonly #source: SimulatedSource
  readonly #readers: Readers
  readonly #subscribers: Subscriber[] = []
  /** The real tip of each slot so far. */
  readonly #tips: Block[] = []
  /** When each provider gets the last of them. */
  readonly #arrivals: number[] = []

  constructor(schedule: Schedule, start: Block, random: Random, clock: Clock, oracle: AnchoredOracle) {
    const { settings, members, plot, beacon, historyWindow } = schedule
    this.#schedule = schedule
    this.#random = random
    this.#clock = clock
    this.#oracle = oracle
    this.#providers = members.map((member) => new Provider(member, start, random, oracle))
    // The source is plugged in below, so nothing reads the anchor's settings.
    const anchor = {} as BeaconAnchorConfig
    this.#chain = openChain({ ...settings, anchor, chainId: start.made.chainId }, this.#providers, oracle)
    this.#cartel = new Cartel(plot)
    this.#source = new SimulatedSource(schedule, oracle)
    this.#readers = new Readers(this.#chain, schedule, oracle, this.#tips)
    for (const part of [{ ...settings, historyWindow }, beacon, plot, ...members]) oracle.note(JSON.stringify(part))
    this.#source.publish(start.path.at(-3) as Block, -2 * SLOT_MS)
    this.#sign(start.path.at(-2) as Block, -SLOT_MS)
  }

  async play(): Promise<void> {
    const { slots, members, plot } = this.#schedule
    this.#arrange()
    startAnchored(this.#chain, this.#source, this.#schedule)
    for (const slot of slots) await this.#playSlot(slot)
    if (members.some(({ isLiar }) => !isLiar) || Number.isFinite(plot.to)) await this.#catchUp()
    await this.#eventually(CATCH_UP_SLOTS, () => (this.#readers.inFlight > 0 ? 'a read has not ended' : undefined))
    this.#checkStatus()
  }

  #arrange(): void {
    const { members, visits, beacon } = this.#schedule
    for (const [index, { name, isLiar, outages }] of members.entries()) {
      const provider = this.#providers[index] as Provider
      if (isLiar) provider.answer = this.#cartel.answer
      for (const outage of outages) {
        this.#at(outage.from, `${name} is out: ${outage.kind}`, () => provider.outages.add(outage))
        this.#at(outage.to, `${name} ends an outage`, () => provider.outages.delete(outage))
      }
    }
    for (const { to } of beacon.outages) this.#at(to, 'the beacons are back', () => this.#source.poll())
    for (const { at, wants } of visits) {
      const subscriber = new Subscriber(wants, this.#chain, this.#schedule, this.#oracle)
      this.#subscribers.push(subscriber)
      this.#at(at, `${wants} asks to join`, () => subscriber.join())
    }
  }

  /** Blocks are made while the clock stands and nothing else is pending, so making one does not change the run. */
  async #playSlot({ branch, number, isSigned, isIdle }: Slot): Promise<void> {
    if (this.#oracle.fault) return
    const [random, { now }, { members }] = [this.#random, this.#clock, this.#schedule]
    const tip = await blockOn(branch, number)
    if (members.some(({ isLiar }) => isLiar)) await this.#cartel.enter(this.#tips.length, tip)
    this.#tips.push(tip)
    this.#oracle.note(`the real tip is ${nameOf(tip.hash)}, and the cartel's ${nameOf(this.#cartel.tip?.hash)}`)
    for (const [index, { name, lag }] of members.entries()) {
      const arrival = Math.max((this.#arrivals[index] ?? 0) + 1, now + random.int(1, lag))
      this.#arrivals[index] = arrival
      this.#at(arrival, `${name} has ${nameOf(tip.hash)}`, () => this.#providers[index]?.moveTo(tip))
    }
    if (isSigned) this.#sign(tip, now)
    // Races show where a read begins just after a signed block has come.
    const times = [SIGNED_AFTER_MS - SLOT_MS + random.int(1, 30)]
    while (times.length < READS_PER_SLOT) times.push(random.int(0, SLOT_MS - 1))
    for (const time of isIdle ? [] : times) setTimeout(() => this.#readAny(tip), time)
    await this.#clock.runUntil(now + SLOT_MS, () => this.#oracle.fault !== undefined)
    this.#checkWindow()
  }

  #sign(block: Block, slotAt: number): void {
    setTimeout(() => this.#source.publish(block, slotAt), slotAt + SIGNED_AFTER_MS - this.#clock.now)
  }

  #readAny(real: Block): void {
    const random = this.#random
    const { path } = random.pick([real, this.#cartel.tip ?? real])
    const block = path.at(-1 - random.pick([random.int(0, 4), random.int(0, 20), random.int(0, path.length - 1)]))
    const old = (by: 'number' | 'hash'): Target => ({ by, block: block ?? real })
    const target = random.pick(['latest', 'latest', 'latest', 'finalized', 'safe', old('number'), old('hash')])
    void this.#readers.read(random.pick(['block', 'block', ...(Object.keys(READS) as ReadKind[])]), target)
  }

  /** An honest upstream and the beacons are up from here on, so all must come right, whatever the cartel does. */
  async #catchUp(): Promise<void> {
    const { settings, members } = this.#schedule
    const goal = this.#tips.at(-1) as Block
    const finalized = this.#oracle.finalized ?? (goal.path[0] as Block)
    const shown =
      settings.confirmations === 'finalized' ? finalized : (goal.path.at(-1 - settings.confirmations) as Block)
    const latest = this.#poller('latest', ({ block }) => leadsTo(shown, block))
    const final = this.#poller('finalized', ({ block, basis }) => basis === 'consensus' && leadsTo(finalized, block))
    await this.#eventually(CATCH_UP_SLOTS, () =>
      [latest(), final(), ...this.#subscribers.map((each) => each.lacks(shown))].find(Boolean),
    )
    const old = goal.path[this.#random.int(0, finalized.number)] as Block
    const isReal = ({ block, basis }: Served) => block === old && basis === 'consensus'
    // The chain grows meanwhile.
    if (this.#readers.canReach(goal.path[Math.max(0, old.number - CATCH_UP_SLOTS)] as Block))
      await this.#eventually(CATCH_UP_SLOTS, this.#poller({ by: 'number', block: old }, isReal))
    if (members.some(({ isLiar }) => isLiar)) this.#oracle.counts.recoveries++
  }

  /** Each call of the result starts a read, until one has been answered as it should be. */
  #poller(target: Target, isRight: (served: Served) => boolean): () => string | undefined {
    const name = typeof target === 'string' ? target : `block ${target.block.number}`
    let lack: string | undefined = `${name} is not served`
    const take = (served: Served | undefined) => {
      if (lack && served)
        lack = isRight(served) ? undefined : `${name} is ${nameOf(served.block.hash)}, ${served.basis}`
    }
    return () => {
      if (lack) void this.#readers.read('block', target).then(take)
      return lack
    }
  }

  async #eventually(slots: number, lacks: () => string | undefined): Promise<void> {
    for (let left = slots; !this.#oracle.fault; left--) {
      const lack = lacks()
      if (!lack) return
      const number = (this.#tips.at(-1) as Block).number + 1
      if (left === 0) this.#oracle.fail(`never caught up: ${lack}`)
      else await this.#playSlot({ branch: TRUNK, number, isSigned: true, isIdle: true })
    }
  }

  /** Also what no request happened to ask for. */
  #checkWindow(): void {
    const { canonical } = this.#chain.consensus
    for (let header = canonical.head; header; header = canonical.at(header.number - 1))
      this.#oracle.checkServed('a header of the window', anyBlock(header.hash) as Block, header.basis, 'quorum')
  }

  #checkStatus(): void {
    const { members, reorgsSigned, slots } = this.#schedule
    const { halted, upstreams } = this.#chain.status()
    if (halted) this.#oracle.fail('the chain halted')
    const isAllHonest = !members.some(({ isLiar }) => isLiar)
    const hasOrphans = slots.some(({ branch }) => branch !== TRUNK)
    for (const [index, { name, isLiar, lag }] of members.entries()) {
      const checks = this.#chain.upstreams.all[index]?.health.recentLies.map(({ check }) => check) ?? []
      // A node that is still on an orphan once another block is signed in its place cannot be told from a forger.
      const mayContradict = reorgsSigned || (hasOrphans && lag > SIGNED_AFTER_MS)
      const unjust = checks.find((check) => check !== 'signedChain' || !mayContradict)
      if (isLiar) this.#oracle.counts.liarsNamed += Number(checks.includes('signedChain'))
      else if (unjust) this.#oracle.fail(`honest ${name} was named under ${unjust}`)
      else if (isAllHonest && upstreams[index]?.dissents) this.#oracle.fail(`honest ${name} was outvoted`)
    }
  }

  #at(time: number, event: string, run: () => unknown): void {
    setTimeout(() => {
      this.#oracle.note(event)
      run()
    }, time - this.#clock.now)
  }
}
