// `npm run soak -- --minutes 30 --seed 1`. Exits with 1 if the run fails, and with 2 if the options are bad.
import { randomInt } from 'node:crypto'
import { Command, InvalidArgumentError } from 'commander'
import { build } from '../rig/rig.ts'
import { failuresIn, reportOn } from './report.ts'
import { soak } from './soak.ts'

function numberThat(holds: (value: number) => boolean, expected: string): (text: string) => number {
  return (text) => {
    if (text.trim() === '' || !holds(Number(text))) throw new InvalidArgumentError(`Expected ${expected}.`)
    return Number(text)
  }
}

const { minutes, seed = randomInt(1e6) } = new Command('npm run soak --')
  .option(
    '--minutes <number>',
    'how long to run; one round of all faults, about a minute, is always finished',
    numberThat((value) => value > 0 && value <= 120, 'a number above 0, and at most 120'),
    30,
  )
  .option(
    '--seed <integer>',
    'decides the chain and the order of the faults (default: random)',
    numberThat(Number.isSafeInteger, 'an integer'),
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ minutes: number; seed?: number }>()

build()
console.log(`Soaking for ${minutes} min with seed ${seed}`)
const run = await soak({ seconds: minutes * 60, seed })
console.log(reportOn(run))
process.exit(failuresIn(run).length > 0 ? 1 : 0)
