import { ignoreRefusal } from '../../src/quorum/refusal.ts'
import { RequestContext } from '../../src/runtime/request.ts'
import { Clock } from './clock.ts'
import { FINALITY_DEPTH } from './history.ts'
import { openChain } from './open-chain.ts'
import { Oracle } from './oracle.ts'
import { Provider } from './provider.ts'
import { Random } from './random.ts'
import { Readers } from './readers.ts'
import { planSchedule, type Schedule } from './schedule.ts'
import { Subscribers } from './subscribers.ts'
import { type Block, nameOf } from './tree.ts'

/** How long catching up may take, beyond two timeouts: the longest backoff, and then some polls. */
const CATCH_UP_MS = 15_000
const CHECK_MS = 100

/** Runs one schedule. The oracle holds the first fault, if there was one. */
export async function simulate(seed: number): Promise<Oracle> {
  const random = new Random(seed)
  const schedule = await planSchedule(random)
  const clock = new Clock()
  const oracle = new Oracle(clock)
  await onClock(clock, oracle, () => play(schedule, random, clock, oracle))
  return oracle
}

/** Whatever is thrown meanwhile, and not caught, is a fault. */
export async function onClock(clock: Clock, oracle: Oracle, run: () => Promise<void>): Promise<void> {
  const crashed = (error: unknown) => oracle.fail(`threw ${(error as Error)?.stack ?? error}`)
  process.on('unhandledRejection', crashed)
  const uninstall = clock.install()
  try {
    await run().catch(crashed)
  } finally {
    uninstall()
    process.off('unhandledRejection', crashed)
  }
}

async function play(schedule: Schedule, random: Random, clock: Clock, oracle: Oracle): Promise<void> {
  const { settings, history, members, recovery } = schedule
  const providers = members.map((member) => new Provider(member, history.start, random, oracle))
  const chain = openChain(settings, providers, oracle)
  const subscribers = new Subscribers(chain, oracle)
  const readers = new Readers(chain, schedule, oracle)
  const runUntil = (end: number) => clock.runUntil(end, () => oracle.fault !== undefined)
  const eventually = async (lacks: () => string | undefined) => {
    const deadline = clock.now + 2 * settings.timeout + CATCH_UP_MS + (settings.pollInterval ?? 0)
    while (!oracle.fault && lacks()) {
      if (clock.now >= deadline) oracle.fail(`never caught up: ${lacks()}`)
      else await runUntil(clock.now + CHECK_MS)
    }
  }
  const headLacks = (tip: Block) => {
    const { head, ready, reason } = chain.status()
    if (head?.hash !== tip.hash) return `the head is ${nameOf(head?.hash)}, not ${nameOf(tip.hash)}`
    return ready ? undefined : `not ready: ${reason}`
  }

  arrange(schedule, providers, subscribers, readers, oracle)
  chain.start()
  await runUntil(Math.max(recovery, ...schedule.reads.map(({ at }) => at)) + 1)
  await eventually(() => (readers.inFlight > 0 ? 'a read has not ended' : undefined))
  // An idle chain would poll only once a minute.
  await chain.consensus.head.confirmed(RequestContext.until(AbortSignal.abort())).catch(ignoreRefusal)
  // By design, a branch that ends below all that is linked to the head is taken for lag.
  const { rest, last } = history
  if (rest) await eventually(() => (rest.number < chain.consensus.canonical.floor ? undefined : headLacks(rest)))
  oracle.note(`every node has ${nameOf(last.hash)}`)
  for (const provider of providers) provider.moveTo(last)
  await eventually(() => headLacks(last) ?? subscribers.lacks(last.path.at(-1 - trailOf(settings)) as Block))

  const { halted, upstreams } = chain.status()
  if (halted) oracle.fail('the chain halted')
  for (const [index, { name, failedChecks, dissents }] of upstreams.entries()) {
    if (members[index]?.isLiar) oracle.tally.liesCaught += failedChecks
    else if (failedChecks + dissents > 0) oracle.fail(`honest ${name} was counted as lying`)
    oracle.tally.calls += providers[index]?.calls ?? 0
  }
  // Nothing is closed: with its clock stopped, the chain is garbage.
}

/** Puts the schedule's events on the clock. */
function arrange(
  schedule: Schedule,
  providers: readonly Provider[],
  subscribers: Subscribers,
  readers: Readers,
  oracle: Oracle,
): void {
  const { settings, history, members, lie, plans, reads } = schedule
  const at = (time: number, event: string, run: () => unknown) => {
    if (!Number.isFinite(time)) return
    setTimeout(() => {
      oracle.note(event)
      run()
    }, time)
  }
  oracle.note(JSON.stringify(settings))
  for (const [index, { arrivals, outages, ...member }] of members.entries()) {
    const provider = providers[index] as Provider
    const { name, isLiar } = member
    oracle.note(JSON.stringify(member))
    for (const [step, { tip }] of history.steps.entries()) {
      at(arrivals[step] as number, `${name} has ${nameOf(tip.hash)}`, () => provider.moveTo(tip))
    }
    for (const outage of outages) {
      at(outage.from, `${name} is out: ${outage.kind}`, () => provider.outages.add(outage))
      at(outage.to, `${name} ends an outage`, () => provider.outages.delete(outage))
    }
    if (isLiar) at(lie.from, `${name} lies: ${lie.kind}`, () => Object.assign(provider, { answer: lie.answer }))
  }
  for (const [index, plan] of plans.entries()) {
    const name = `${plan.wants}#${index}`
    at(plan.from, `${name} asks to join`, () => subscribers.join(name, plan))
    at(plan.to, `${name} leaves`, () => subscribers.leave(name))
  }
  for (const { at: time, kind } of reads) at(time, `a read of ${kind} begins`, () => readers.read(kind))
}

/** How far below the head events end. */
function trailOf({ confirmations, finalityConfirmations }: Schedule['settings']): number {
  if (typeof confirmations === 'number') return confirmations
  return finalityConfirmations ?? (confirmations === 'safe' ? FINALITY_DEPTH / 2 : FINALITY_DEPTH)
}
