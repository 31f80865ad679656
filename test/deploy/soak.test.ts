import { rmSync } from 'node:fs'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { SCRATCH } from '../../bench/rig/rig.ts'
import { LIES } from '../../bench/soak/lies.ts'
import { HttpLink } from '../../bench/soak/links.ts'
import { askAndJudge } from '../../bench/soak/load.ts'
import { Oracle } from '../../bench/soak/oracle.ts'
import { someQuestion } from '../../bench/soak/questions.ts'
import { HeadReplay, LogReplay } from '../../bench/soak/replay.ts'
import { gapsIn } from '../../bench/soak/report.ts'
import { soak } from '../../bench/soak/soak.ts'
import { startProvider } from '../../bench/soak/stage.ts'
import { Truth } from '../../bench/soak/truth.ts'
import { hasGrown, trendsIn, type Vitals, WARM_UP_SECONDS } from '../../bench/soak/vitals.ts'
import { Random } from '../simulation/random.ts'
import type { LogJson, MadeBlock } from '../support/chain.ts'

afterAll(() => rmSync(SCRATCH, { recursive: true, force: true }))

// Whether refusals were needless depends on the machine's speed, so only `npm run soak` judges that.
test('a short soak meets every fault, and gets no wrong answer', { timeout: 180_000 }, async () => {
  const run = await soak({ seconds: 15, seed: 1, longestSpellMs: 500 })
  expect(run.oracle.verdicts.storiesOf('wrong')).toEqual([])
  expect(gapsIn(run)).toEqual([])
})

describe("the soak's checks", async () => {
  const truth = await Truth.make(1)
  const newReferee = (): Oracle => new Oracle(truth, { timeoutMs: 0, recoveryMs: 0 })

  async function wrongAnswersFrom(lie?: (typeof LIES)[number]): Promise<number> {
    const [oracle, random, provider] = [newReferee(), new Random(1), await startProvider(truth)]
    const link = new HttpLink(provider.url)
    const ending = new AbortController()
    onTestFinished(() => {
      ending.abort()
      return provider.close()
    })
    if (lie) provider.node.intercept(await lie.tell(truth, random, ending.signal))
    await truth.advance(1, 2)
    const questions = Array.from({ length: 150 }, () => someQuestion(truth, random))
    await askAndJudge(oracle, link, questions)
    return oracle.verdicts.of('wrong')
  }

  test('find no wrong answer straight from an honest provider', async () => {
    expect(await wrongAnswersFrom()).toBe(0)
  })

  test.each(LIES)('find wrong answers straight from a provider with the lie: $name', async (lie) => {
    expect(await wrongAnswersFrom(lie)).toBeGreaterThan(0)
  })

  test('excuse a refusal only if its call was open during an outage or its recovery', () => {
    const oracle = new Oracle(truth, { timeoutMs: 3000, recoveryMs: 500 })
    const verdictsAfter = (sentAt: number): number[] => {
      oracle.refused('refused', { sentAt, shown: 0 })
      return [oracle.verdicts.of('excused'), oracle.verdicts.of('needless')]
    }
    expect(verdictsAfter(0)).toEqual([0, 1])
    oracle.outages.push({ from: 1000, to: 2000 })
    expect([900, 2500, 2501].map(verdictsAfter).join(' ')).toBe('1,1 2,1 2,2')
  })

  test('find events that are missing, repeated, forged or never taken back', async () => {
    const oracle = newReferee()
    const ticket = oracle.ticket()
    const replays = Array.from({ length: 11 }, (_, index) =>
      index < 7 ? new LogReplay(oracle, ticket, {}) : new HeadReplay(oracle, ticket),
    )
    const faultsIn = (events: readonly unknown[]): string[] => {
      const replay = replays.shift() as LogReplay | HeadReplay
      return [...events.map((event) => replay.apply(event)), replay.lacks(truth.tip)].flatMap((fault) => fault ?? [])
    }
    const logsIn = (blocks: MadeBlock[]): LogJson[] =>
      blocks.flatMap(({ receipts }) => receipts.flatMap(({ logs }) => logs))
    await truth.advance(0, 4)
    const orphans = truth.chain.slice(-4)
    await truth.advance(4, 5)
    const branch = truth.chain.slice(-5)
    const [old, fresh] = [logsIn(orphans), logsIn(branch)]
    const removal = (log: LogJson): LogJson => ({ ...log, removed: true })
    const reorg = [...old, ...old.map(removal)]

    expect(faultsIn([...reorg, ...fresh])).toEqual([])
    for (const events of [
      [...old, ...fresh],
      [...reorg, ...fresh.toSpliced(1, 1)],
      [...reorg, ...fresh.slice(0, -1)],
      [...reorg, fresh[0], ...fresh],
      [...reorg, ...fresh.map((log) => ({ ...log, data: '0xbad0' }))],
      [...reorg, ...fresh, ...fresh.map(removal), ...fresh],
    ]) {
      expect(faultsIn(events)).not.toEqual([])
    }
    const hashes = [...orphans, ...branch].map(({ block }) => block.hash)
    expect(faultsIn(hashes)).toEqual([])
    for (const events of [hashes.toSpliced(4, 1), hashes.slice(0, -1), [...hashes, hashes.at(-1)]]) {
      expect(faultsIn(events)).not.toEqual([])
    }
  })

  test('tell a leak from the spikes of work in flight', () => {
    const grownWith = (extra: (index: number) => number): string[] => {
      const sample = (_: unknown, index: number): Vitals => ({
        ...{ seconds: WARM_UP_SECONDS + 2 * index, cpuMs: 0, isCacheFull: true, reorgs: 0, clients: 0 },
        ...{ liveMiB: 40 + extra(index) / 10, handles: 50 + extra(index), descriptors: 70 + extra(index) },
      })
      return trendsIn(Array.from({ length: 300 }, sample)).flatMap((trend) => (hasGrown(trend) ? trend.name : []))
    }
    expect(grownWith((index) => (index % 5) * index)).toEqual([])
    expect(grownWith((index) => index / 2)).toEqual(['live memory, MiB', 'handles', 'file descriptors'])
  })
})
