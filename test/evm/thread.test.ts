import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { createLogger } from '../../src/node/logger.ts'
import { EvmThread } from '../../src/node/workers/evm-thread.ts'
import { tempFolder } from '../support/folder.ts'

const WORKER = `export default ({ input }) => {
  if (input === 'dies') process.exit(1)
  while (input === 'spins');
  return { output: input }
}`

test.each(['dies', 'spins'])('a job that %s fails, and the next gets a new thread', async (input) => {
  const file = join(tempFolder(), 'worker.mjs')
  writeFileSync(file, WORKER)
  const thread = new EvmThread(pathToFileURL(file), createLogger('silent'))
  const run = (text: string, timeMs: number) =>
    thread.run({ name: 'evm', stage: 'evm', run: String }, text, { size: 0, timeMs })
  // It is overdue almost at once.
  await expect(run(input, -4500)).rejects.toThrow()
  expect(await run('works', 30_000)).toBe('works')
})
