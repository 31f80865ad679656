// The main suite runs ethers past a liar and through a reorg, in test/e2e/.
import { Contract, type InterfaceAbi, JsonRpcProvider } from 'ethers'
import { expect, onTestFinished, test } from 'vitest'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { token as address } from '../e2e/history.ts'
import { other, sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { startChain } from './chain.ts'
import { eventually, failureOf } from './waiting.ts'

test('ethers, with its defaults, reports a lost quorum as a server error and only a revert as a revert', async () => {
  const chain = await startChain()
  await chain.mine(1n)
  const provider = new JsonRpcProvider(chain.url)
  onTestFinished(() => provider.destroy())
  const token: Json = new Contract(address, TOKEN_ABI as InterfaceAbi, provider)
  const overdraw = () => token.transfer.staticCall(other.address, 5000n, { from: sender.address })
  expect(await failureOf(overdraw())).toMatchObject({ code: 'CALL_EXCEPTION', revert: { name: 'InsufficientBalance' } })

  await chain.loseQuorum()
  const failures = await Promise.all([
    failureOf(token.balanceOf(other.address)),
    failureOf(token.transfer.estimateGas(other.address, 1n, { from: sender.address })),
  ])
  expect(failures.map(({ code }) => code)).toEqual(['SERVER_ERROR', 'SERVER_ERROR'])

  await chain.regainQuorum()
  // Its cache repeats a failure for 250 ms.
  expect(await eventually(() => token.balanceOf(other.address))).toBe(1n)
})
