import { expect, test } from 'vitest'
import { runNode } from '../e2e/run-node.ts'

test('the demo slashes a signer for each kind of lie, and leaves the honest one its bond', {
  timeout: 180_000,
}, async () => {
  const { code, stdout, stderr } = await runNode(['--import', 'tsx', 'examples/slashing/main.ts']).closed
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
  expect(stdout).toContain('All that is signed is true.')
  expect(stdout.match(/slashed for [\d,]+ gas/g)).toHaveLength(7)
  expect(stdout).toMatch(/63\.00 ETH is burnt\.\s+The contract still holds 10\.00 ETH/)
})
