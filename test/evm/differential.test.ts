// Generated contracts and calls, on verirpc and on Anvil. `FUZZ_RUNS=2000` runs it long; `FUZZ_SEED=n` gives other contracts.
import fc from 'fast-check'
import { bytesToHex, type Hex, numberToHex, zeroAddress } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { expect } from 'vitest'
import { HARDFORKS } from '../../src/config/config.ts'
import { gethWordsFor } from '../../src/upstream/execution-error.ts'
import { fuzz } from '../fuzz/fuzz.ts'
import { hashOf } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { CHAIN_ID, startNode } from './anvil.ts'
import { ABSENT, anyProgram, COINBASE, CONTRACTS, DELEGATOR, POOR, RICH, word } from './programs.ts'

const SIGNER = privateKeyToAccount(hashOf('signer'))
const PRICE = numberToHex(2e9)

const authorizations = await Promise.all(
  [
    [CHAIN_ID, CONTRACTS[1], 0],
    [0, CONTRACTS[2], 0],
    [0, zeroAddress, 1],
    [CHAIN_ID, CONTRACTS[3], 1],
    [1, CONTRACTS[4], 0],
  ].map(async ([chainId, address, nonce]: Json) => {
    const { r, s, yParity = 0 } = await SIGNER.signAuthorization({ chainId, address, nonce })
    return { address, r, s, chainId: numberToHex(chainId), nonce: numberToHex(nonce), yParity: numberToHex(yParity) }
  }),
)

function anyCall(forks: number): fc.Arbitrary<[transaction: Json, overrides: Json]> {
  const sometimes = <T>(arbitrary: fc.Arbitrary<T>) =>
    fc.noBias(fc.oneof(fc.constant(undefined), fc.constant(undefined), arbitrary))
  const anyAddress = fc.constantFrom(...CONTRACTS, DELEGATOR, ABSENT)
  const slots = fc.dictionary(fc.nat(3).map(word), fc.nat(2).map(word), { maxKeys: 2, noNullPrototype: true })
  const shared = {
    from: fc.constant(RICH),
    gas: fc
      .noBias(fc.oneof(fc.constant(2e6), fc.constant(2e6), fc.integer({ min: 21_000, max: 200_000 })))
      .map((gas) => numberToHex(gas)),
    value: sometimes(fc.constantFrom('0x1', '0x1000')),
    // Anvil leaves the base fee as it is for a call without a price, where Geth lowers it.
    maxFeePerGas: fc.constant(PRICE),
    maxPriorityFeePerGas: fc.constantFrom('0x0', '0x7', PRICE),
    accessList: sometimes(
      fc.array(fc.record({ address: anyAddress, storageKeys: fc.subarray([0, 1, 2].map(word)) }), { maxLength: 2 }),
    ),
  }
  const data = fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => bytesToHex(bytes))
  const override = fc.oneof(
    fc.record({ stateDiff: slots, balance: sometimes(fc.constant('0x0')), nonce: sometimes(fc.constant('0x5')) }),
    fc.record({ state: slots }),
    fc.record({ code: anyProgram(forks) }),
  )
  const toContract = fc.tuple(
    fc.record({ ...shared, to: anyAddress, data }),
    sometimes(fc.tuple(fc.constantFrom(...CONTRACTS), override)),
  )
  const toNewCode = fc.tuple(fc.record({ ...shared, to: fc.constant(CONTRACTS[0]), data }), anyProgram(forks))
  const authorizationList = fc.array(fc.constantFrom(...authorizations), { minLength: 1, maxLength: 3 })
  return fc.noBias(
    fc.oneof(
      {
        weight: 3,
        arbitrary: toContract.map(([call, entry]): Json => [call, entry ? Object.fromEntries([entry]) : {}]),
      },
      { weight: 5, arbitrary: toNewCode.map(([call, code]): Json => [call, { [call.to as Hex]: { code } }]) },
      { weight: 1, arbitrary: fc.record({ ...shared, data: anyProgram(forks) }).map((call): Json => [call, {}]) },
      {
        weight: forks > 4 ? 1 : 0,
        arbitrary: fc
          .record({ ...shared, to: fc.constant(SIGNER.address), authorizationList })
          .map((call): Json => [call, {}]),
      },
    ),
  )
}

/** Clients word failures differently. Where two things are wrong at once, they also differ on which they name. */
function outcomeOf({ result, error }: Json): Json {
  if (!error) return result
  const words = gethWordsFor(error.message)
  return words === 'execution reverted'
    ? { reverted: error.data ?? '0x' }
    : words === 'intrinsic gas too low'
      ? words
      : 'failed'
}

for (const [index, hardfork] of HARDFORKS.entries()) {
  fuzz(`calls under ${hardfork} give what Anvil gives`, { runs: 25 }, async () => {
    const node = await startNode(hardfork)
    const programs = fc.sample(anyProgram(index + 1), {
      numRuns: CONTRACTS.length,
      seed: index + Number(process.env.FUZZ_SEED ?? 0),
    })
    for (const [at, address] of CONTRACTS.entries()) {
      await node.send('anvil_setCode', address, programs[at])
      await node.send('anvil_setNonce', address, '0x1')
      await node.send('anvil_setBalance', address, numberToHex(1000 * (at % 3)))
      if (at % 4) await node.send('anvil_setStorageAt', address, word(at % 4), word(1))
    }
    if (index >= HARDFORKS.indexOf('prague'))
      await node.send('anvil_setCode', DELEGATOR, `0xef0100${CONTRACTS[5]?.slice(2)}`)
    await node.send('anvil_setBalance', RICH, numberToHex(10n ** 20n))
    await node.send('anvil_setBalance', POOR, '0x1')
    await node.send('anvil_setCoinbase', COINBASE)
    await node.send('anvil_mine', '0x4')
    const proxy = await node.startOver([node.url], { quorum: 1, minAssurance: 'proven' })

    return fc.asyncProperty(anyCall(index + 1), async ([call, overrides]) => {
      const [ours, theirs] = await Promise.all(
        [proxy.call, node.ask].map((ask) => ask('eth_call', call, '0x4', overrides)),
      )
      // A program may recurse deeper, or give a precompile more work or longer numbers, than is run here.
      fc.pre(!/more than \d+ (deep|gas)|a precompile in a way/.test(ours?.error?.message ?? ''))
      expect([outcomeOf(ours), ours?.assurance], JSON.stringify([ours?.error, theirs?.error])).toEqual([
        outcomeOf(theirs),
        'proven',
      ])
      if (ours?.error) return
      const estimate = await proxy.call('eth_estimateGas', call, '0x4', overrides)
      fc.pre(estimate.assurance === 'proven')
      expect((await node.ask('eth_call', { ...call, gas: estimate.result }, '0x4', overrides)).error).toBeUndefined()
    })
  })
}
