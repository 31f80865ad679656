// The real chain on a virtual clock, through seeded schedules of lag, outages, reorgs, lies, reads and idle spells.
// `SEED=n` replays one schedule and prints its trace; `SCHEDULES=n` runs the first n.
import { expect, test } from 'vitest'
import { newTally, type Tally } from './oracle.ts'
import { simulate } from './simulate.ts'

const { SEED, SCHEDULES = '200' } = process.env
const count = Number(SCHEDULES)

test.runIf(SEED)('the schedule of SEED keeps every promise', async () => {
  const { trace, fault } = await simulate(Number(SEED))
  console.log(trace.join('\n'))
  expect(fault).toBeUndefined()
})

test.skipIf(SEED)(`${count} schedules keep every promise`, { timeout: 60_000 + 500 * count }, async () => {
  const total = newTally()
  const kinds = Object.keys(total) as (keyof Tally)[]
  const faults: string[] = []
  for (let seed = 1; seed <= count; seed++) {
    const { tally, fault } = await simulate(seed)
    if (fault) faults.push(`SEED=${seed} npx vitest run test/simulation: ${fault}`)
    for (const kind of kinds) total[kind] += tally[kind]
  }
  console.log(JSON.stringify(total))
  if (faults.length > 0) throw new Error(`${faults.length} schedules failed:\n${faults.join('\n')}`)
  // Schedules that had stopped exercising something would pass for nothing.
  for (const kind of kinds.filter((each) => each !== 'ended')) {
    expect(total[kind], kind).toBeGreaterThanOrEqual(Math.floor(count / 100))
  }
  expect(total.ended).toBeLessThanOrEqual(Math.ceil(total.joins / 50))
})

test.skipIf(SEED)('a seed replays exactly', async () => {
  for (let seed = 1; seed <= 5; seed++) expect((await simulate(seed)).trace).toEqual((await simulate(seed)).trace)
})
