import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'

/** Vitest starts with the largest files. The simulation's is tiny and takes longest, so it would run last and alone. */
class SimulationFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (moduleId.includes('/test/simulation/') ? 0 : 1)
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b))
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // A package of its own, with its own install.
    exclude: ['test/clients/**'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Many tests wait on sockets, so even two cores are worth three workers.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // A process for each file would spend a third of the run on loading and warming up the same packages.
    isolate: false,
    setupFiles: ['test/support/setup.ts'],
    sequence: { sequencer: SimulationFirst },
  },
})
