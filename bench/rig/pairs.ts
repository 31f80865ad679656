import { bodyOf, type Request } from './client.ts'
import { type Figure, report } from './figures.ts'
import { hammerInTurns } from './hammer.ts'
import type { Server } from './rig.ts'

const PAIRS = 5

type Start = () => Promise<Server>

/** Two processes of one program differ in speed, so each round starts a new pair. The median pair is reported. */
export async function compareCachedRates(
  figure: Pick<Figure, 'name' | 'atLeast'>,
  request: Request,
  startOurs: Start,
  startBaseline: Start,
  path = '/',
): Promise<void> {
  const rounds: [number, number][] = []
  for (let round = 0; round < PAIRS; round++) {
    const [ours, baseline] = [await startOurs(), await startBaseline()]
    rounds.push(await hammerInTurns(ours.url + path, baseline.url, bodyOf(request), 8))
    await Promise.all([ours.stop(), baseline.stop()])
  }
  const [ours, baseline] = rounds.toSorted(([a, b], [c, d]) => a / b - c / d)[PAIRS >> 1] as [number, number]
  report({ ...figure, unit: 'a second', ours, baseline, by: 'ratio' })
  console.log(`  ratio in each pair: ${rounds.map(([rate, other]) => (rate / other).toFixed(2)).join(', ')}`)
}
