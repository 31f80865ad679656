import pMap from 'p-map'
import type { RpcProof } from 'viem'
import { pinnedCall } from '../../execution/send-at-block.ts'
import type { StateQuery } from '../../execution/state.ts'
import { type Assured, combine, derive } from '../../quorum/assured.ts'
import { type Hex, toWord } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { asPresent, isRecord } from '../../verify/claims.ts'
import { stateCoverageOf } from '../../verify/coverage.ts'
import { proveHeader } from '../../verify/proven.ts'
import { answer, outcomeAnswer } from '../answer.ts'
import { INVALID_PARAMS, RpcError } from '../errors.ts'
import { requireBlock } from '../find-block.ts'
import { type Method, method, type Services } from '../method.ts'
import { address, BadArgument, type BlockId, blockOrLatest, blockOrPending, hash, list } from '../params.ts'
import { checkKeyCount, storageKey, storageKeys } from '../storage-keys.ts'

const ACCOUNTS_AT_ONCE = 16

export const getBalance: Method = method([address, blockOrLatest], async (services, request, account, id) =>
  answer(await services.execution.state.balance({ ...(await stateAt(services, request, id)), address: account })),
)

export const getCode: Method = method([address, blockOrLatest], async (services, request, account, id) =>
  answer(await services.execution.state.code({ ...(await stateAt(services, request, id)), address: account })),
)

export const getTransactionCount: Method = method([address, blockOrPending], async (services, request, account, id) => {
  const { state, sender } = services.execution
  if (id === 'pending') return answer(await sender.pendingNonce(account, request))
  return answer(await state.nonce({ ...(await stateAt(services, request, id)), address: account }))
})

export const getStorageAt: Method = method(
  [address, storageKey, blockOrLatest],
  async (services, request, account, key, id) => {
    const query = { ...(await stateAt(services, request, id)), address: account }
    return answer(await services.execution.state.slots(query, [key.padded]), ([value]) => toWord(value as Hex))
  },
)

export const getStorageValues: Method = method(
  [keysByAddress, blockOrLatest],
  async (services, request, wanted, id) => {
    const at = await stateAt(services, request, id)
    const read = async ([account, keys]: [Hex, Hex[]]): Promise<Assured<readonly Hex[]>> =>
      keys.length > 0
        ? services.execution.state.slots({ ...at, address: account }, keys)
        : derive(proveHeader(at.header), () => [])
    const slots = combine(await pMap(wanted, read, { concurrency: ACCOUNTS_AT_ONCE }))
    return answer(slots, (all) =>
      Object.fromEntries(wanted.map(([account], index) => [account, all[index]?.map(toWord)])),
    )
  },
)

export const getProof: Method = method(
  [address, storageKeys, blockOrLatest],
  async (services, request, account, keys, id) => {
    const query = { ...(await stateAt(services, request, id)), address: account, needsProof: true }
    const { state, calls } = services.execution
    const padded = keys.map((key) => key.padded)
    const hasProofs = stateCoverageOf(query.header, services.upstreams.rules) === 'all'
    const proven = hasProofs && (await state.account(query, padded))
    if (!proven || !(await state.holdsBalance(query, proven))) {
      const call = pinnedCall('eth_getProof', query.header, (pin) => [account, padded, pin])
      return outcomeAnswer(await calls.agree({ ...call, topic: 'state', read: asPresent }, request))
    }
    return answer(
      proven,
      ({ slots, ...fields }): RpcProof => ({
        address: account,
        ...fields,
        storageProof: slots.map((slot, index) => ({ key: keys[index]?.echo as Hex, ...slot })),
      }),
    )
  },
)

async function stateAt(services: Services, request: RequestContext, id: BlockId): Promise<Omit<StateQuery, 'address'>> {
  const header = await requireBlock(services, request, id)
  return { header, request, needsProof: services.config.minAssurance === 'proven' }
}

function keysByAddress(json: unknown): [Hex, Hex[]][] {
  if (!isRecord(json)) throw new BadArgument('expected an object from addresses to lists of storage keys')
  const requests = Object.entries(json).map(([name, keys]): [Hex, Hex[]] => [address(name), list(keys).map(hash)])
  const count = requests.reduce((sum, [, keys]) => sum + keys.length, 0)
  if (count === 0) throw new RpcError(INVALID_PARAMS, 'empty request')
  checkKeyCount(count)
  return requests
}
