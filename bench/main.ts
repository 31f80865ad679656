// `npm run bench` runs every section; `npm run bench -- verify` runs those named.
import { availableParallelism, cpus } from 'node:os'
import '../src/node/platform.ts'
import { benchAnchor } from './anchor.ts'
import { benchAttest } from './attest.ts'
import { benchBackfill } from './backfill.ts'
import { benchBill } from './bill.ts'
import { benchCalls } from './calls.ts'
import { benchGrowth } from './growth.ts'
import { benchLibrary } from './library.ts'
import { benchOptions } from './options.ts'
import { benchOverload } from './overload.ts'
import { build } from './rig/rig.ts'
import { benchServing } from './serving.ts'
import { benchStorage } from './storage.ts'
import { benchSubscribers } from './subscribers.ts'
import { benchTrips } from './trips.ts'
import { benchVerify } from './verify.ts'

const sections: Record<string, () => Promise<void>> = {
  verify: benchVerify,
  trips: benchTrips,
  serving: benchServing,
  backfill: benchBackfill,
  overload: benchOverload,
  growth: benchGrowth,
  storage: benchStorage,
  bill: benchBill,
  subscribers: benchSubscribers,
  anchor: benchAnchor,
  calls: benchCalls,
  library: benchLibrary,
  options: benchOptions,
  attest: benchAttest,
}

build()
const named: string[] = process.argv.slice(2)
console.log(`Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0]?.model ?? process.arch}`)
for (const name of named.length > 0 ? named : Object.keys(sections)) {
  const run = sections[name]
  if (!run) throw new Error(`no section named ${name}; expected one of: ${Object.keys(sections).join(', ')}`)
  console.log(`\n## ${name}`)
  await run()
}
