// As in Geth, the call is run again with the list of the last run, until the list no longer grows.

import { bigIntToBytes, generateAddress } from '@ethereumjs/util'
import type { Outcome } from '../../../quorum/outcome.ts'
import { fromHex, type Hex, toHex, toQuantity, toWord } from '../../../runtime/bytes.ts'
import type { AccessList, Transaction } from '../read-call.ts'
import { authorityOf } from './authorizations.ts'
import { failureOf } from './failure.ts'
import type { RunState } from './machine.ts'
import { type Context, runTransaction } from './transaction.ts'

/** By opcode: how deep in the stack the address lies that it touches. */
const ADDRESS_AT: ReadonlyMap<string, number> = new Map([
  ...['BALANCE', 'EXTCODESIZE', 'EXTCODECOPY', 'EXTCODEHASH', 'SELFDESTRUCT'].map((name) => [name, 1] as const),
  ...['CALL', 'CALLCODE', 'DELEGATECALL', 'STATICCALL'].map((name) => [name, 2] as const),
])

export async function createAccessList(
  context: Context,
  transaction: Transaction,
  gas: bigint,
): Promise<Outcome<string>> {
  const { machine } = context
  const warm = warmAnyway(context, transaction)
  const touched = new Map<Hex, Set<Hex>>()
  const add = (address: Hex, keys: readonly Hex[]): void => {
    if (keys.length === 0 && warm.has(address)) return
    const slots = touched.get(address) ?? new Set()
    touched.set(address, slots)
    for (const key of keys) slots.add(key)
  }
  const trace = (name: string, { stack, env }: RunState): void => {
    const isSlot = name === 'SLOAD' || name === 'SSTORE'
    const depth = isSlot ? 1 : ADDRESS_AT.get(name)
    const item = depth && toWord(stack.peek(depth).at(-1) as bigint)
    if (item) add(isSlot ? env.address.toString() : `0x${item.slice(-40)}`, isSlot ? [item] : [])
  }
  const list = (): AccessList =>
    [...touched.keys()].sort().map((address) => ({ address, storageKeys: [...(touched.get(address) ?? [])].sort() }))

  for (const { address, storageKeys } of transaction.accessList) add(address, storageKeys)
  machine.onOpcode = trace
  try {
    for (;;) {
      const accessList = list()
      const { result, gasUsed } = await runTransaction(context, { ...transaction, accessList }, gas)
      if (JSON.stringify(list()) === JSON.stringify(accessList))
        return {
          value: JSON.stringify({ accessList, gasUsed: toQuantity(gasUsed), error: failureOf(result)?.message }),
        }
    }
  } finally {
    machine.onOpcode = undefined
  }
}

/** These are listed only for their slots. */
function warmAnyway(
  { machine, block }: Context,
  { from, to, authorizationList = [] }: Transaction,
): Set<string | undefined> {
  const created = (): Hex => toHex(generateAddress(fromHex(from), bigIntToBytes(BigInt(block.account(from).nonce))))
  return new Set([
    from,
    to ?? created(),
    ...[...machine.evm.precompiles.keys()].map((digits) => `0x${digits}`),
    ...authorizationList.map((each) => authorityOf(each, machine.rules.chainId)?.toString()),
  ])
}
