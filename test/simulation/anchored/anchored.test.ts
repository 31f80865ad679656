// An anchored chain on a virtual clock, through seeded schedules in which up to all providers collude.
// `SEED=n` replays one schedule and prints its trace; `SCHEDULES=n` runs the first n.
import { expect, test } from 'vitest'
import { type Counts, newCounts } from './oracle.ts'
import { simulateAnchored } from './simulate.ts'

const { SEED, SCHEDULES = '100' } = process.env
const count = Number(SCHEDULES)

test.runIf(SEED)('the anchored schedule of SEED keeps every promise', async () => {
  const { trace, fault } = await simulateAnchored(Number(SEED))
  console.log(trace.join('\n'))
  expect(fault).toBeUndefined()
})

test.skipIf(SEED)(`${count} anchored schedules keep every promise`, { timeout: 60_000 + 500 * count }, async () => {
  const total = newCounts()
  const kinds = Object.keys(total) as (keyof Counts)[]
  const faults: string[] = []
  for (let seed = 1; seed <= count; seed++) {
    const { counts, fault } = await simulateAnchored(seed)
    if (fault) faults.push(`SEED=${seed} npx vitest run anchored.test: ${fault}`)
    for (const kind of kinds) total[kind] += counts[kind]
  }
  console.log(JSON.stringify(total))
  if (faults.length > 0) throw new Error(`${faults.length} schedules failed:\n${faults.join('\n')}`)
  // Schedules that had stopped exercising something would pass for nothing.
  for (const kind of kinds) expect(total[kind], kind).toBeGreaterThanOrEqual(Math.floor(count / 50))
})

test.skipIf(SEED)('an anchored seed replays exactly', async () => {
  for (let seed = 1; seed <= 3; seed++)
    expect((await simulateAnchored(seed)).trace).toEqual((await simulateAnchored(seed)).trace)
})
