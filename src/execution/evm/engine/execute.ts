// The EVM's side of a job: it runs a call on the state that it is given, and says what it read.
import type { Outcome } from '../../../quorum/outcome.ts'
import { toHex } from '../../../runtime/bytes.ts'
import { SERVER_ERROR } from '../../../upstream/execution-error.ts'
import type { EvmRules } from '../../../verify/families/evm-rules.ts'
import type { EvmInput, EvmOutput } from '../messages.ts'
import type { LocalCall, Transaction } from '../read-call.ts'
import { createAccessList } from './access-list.ts'
import { BlockState } from './block-state.ts'
import { Budget, Stop } from './budget.ts'
import { estimateGas } from './estimate-gas.ts'
import { failureOf } from './failure.ts'
import { Machine } from './machine.ts'
import { type Context, feeCapOf, GAS_CAP, Invalid, min, runTransaction } from './transaction.ts'

/** Each takes milliseconds to check, in every run. */
const MAX_AUTHORIZATIONS = 16

/** One for each chain and fork. A job that finds it taken makes another. */
const idle = new Map<string, Machine>()

export async function execute(input: EvmInput): Promise<EvmOutput> {
  const { call, rules, header } = input
  const name = `${rules.chainId} ${rules.hardfork}`
  const machine = idle.get(name) ?? new Machine(rules)
  idle.delete(name)
  const budget = new Budget(input.cpuMs, input.endsAt)
  const block = new BlockState(input, budget)
  Object.assign(machine, { rules, budget })
  try {
    budget.throwIfLate()
    const outcome = await answer({ machine, block, header }, call)
    // Even an error does not count then: the sender's balance may be what was guessed.
    if (block.hasGuessed) throw new Stop('missingState', 'it read what is not known')
    return { reads: block.reads, cpuMs: budget.usedMs, outcome }
  } catch (error) {
    if (!(error instanceof Stop)) throw error
    const stop = block.hasGuessed ? 'missingState' : error.reason
    return { reads: block.reads, cpuMs: budget.usedMs, stop, detail: error.message }
  } finally {
    budget.end()
    idle.set(name, machine)
  }
}

async function answer(context: Context, { method, transaction, overrides }: LocalCall): Promise<Outcome<string>> {
  // Geth then runs the override in its place.
  if ([...overrides.keys()].some((address) => context.machine.evm.getPrecompile(address)))
    throw new Stop('unsupported', 'it overrides a precompile')
  const gas = min(transaction.gas ?? GAS_CAP, GAS_CAP)
  const fault = faultIn(transaction, context.machine.rules)
  if (fault) return { error: { code: SERVER_ERROR, message: fault } }
  try {
    if (method === 'eth_estimateGas') return await estimateGas(context, transaction)
    if (method === 'eth_createAccessList') return await createAccessList(context, transaction, gas)
    const { result } = await runTransaction(context, transaction, gas)
    const error = failureOf(result)
    return error ? { error } : { value: `"${toHex(result.returnValue)}"` }
  } catch (error) {
    if (!(error instanceof Invalid)) throw error
    const message = method === 'eth_call' ? `err: ${error.message} (supplied gas ${gas})` : error.message
    return { error: { code: SERVER_ERROR, message } }
  }
}

/** What Geth says of fields that do not go together. */
function faultIn(transaction: Transaction, { chainId, hardfork, hasExtraFees }: EvmRules): string | undefined {
  const { gasPrice, maxFeePerGas, maxPriorityFeePerGas, to, authorizationList } = transaction
  if (gasPrice !== undefined && (maxFeePerGas ?? maxPriorityFeePerGas) !== undefined)
    return 'both gasPrice and (maxFeePerGas or maxPriorityFeePerGas) specified'
  if ((transaction.chainId ?? BigInt(chainId)) !== BigInt(chainId))
    return `chainId does not match node's (have=${transaction.chainId}, want=${chainId})`
  if (hasExtraFees && feeCapOf(transaction) > 0n)
    throw new Stop('unsupported', "it has a gas price, and so pays this chain's own fees")
  if ((authorizationList?.length ?? 0) > MAX_AUTHORIZATIONS)
    throw new Stop('tooHeavy', 'it has too many authorizations')
  const mayAuthorize = to && authorizationList?.length && (hardfork === 'prague' || hardfork === 'osaka')
  if (authorizationList && !mayAuthorize) throw new Stop('unsupported', 'clients differ on its authorizationList')
  return undefined
}
