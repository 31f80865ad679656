// EIP-7702: a transaction may first set the code of the accounts that have signed for that.
import { type Address, eoaCode7702RecoverAuthority, MAX_UINT64, SECP256K1_ORDER_DIV_2 } from '@ethereumjs/util'
import { fromHex, ZERO_ADDRESS } from '../../../runtime/bytes.ts'
import type { Authorization } from '../read-call.ts'
import type { Machine } from './machine.ts'

export const AUTHORIZATION_GAS = 25_000n
/** For an account that exists already. */
const REFUND = 12_500n

/** Returns the gas to refund. One that is not valid is passed over. */
export async function applyAuthorizations(machine: Machine, list: readonly Authorization[]): Promise<bigint> {
  const { evm, state, rules, budget } = machine
  let refund = 0n
  for (const authorization of list) {
    await budget.yieldIfDue()
    const authority = authorityOf(authorization, rules.chainId)
    if (!authority) continue
    evm.journal.addAlwaysWarmAddress(authority.toString())
    const account = await state.getAccount(authority)
    // Any other code that starts so has stopped the run.
    const [firstByte = 0xef] = await state.getCode(authority)
    if (firstByte !== 0xef || account.nonce !== BigInt(authorization.nonce)) continue
    if (!account.isEmpty()) refund += REFUND
    const { address } = authorization
    await state.putCode(authority, fromHex(address === ZERO_ADDRESS ? '0x' : `0xef0100${address.slice(2)}`))
    await state.modifyAccountFields(authority, { nonce: account.nonce + 1n })
  }
  return refund
}

export function authorityOf(authorization: Authorization, chainId: number): Address | undefined {
  const { nonce, yParity, s } = authorization
  const isForThisChain = [0n, BigInt(chainId)].includes(BigInt(authorization.chainId))
  if (!isForThisChain || BigInt(nonce) >= MAX_UINT64 || BigInt(yParity) > 1n || BigInt(s) > SECP256K1_ORDER_DIV_2)
    return undefined
  try {
    return eoaCode7702RecoverAuthority(authorization)
  } catch {
    // No key gives this signature.
    return undefined
  }
}
