import type { Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import { type Account, commitsToState, verifyAccount, verifyCode } from '../../verify/account.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { asList, asRecord, type Claims } from '../../verify/claims.ts'
import { type Check, type Checked, Missing } from '../../verify/errors.ts'
import { readFees } from '../../verify/fee-history.ts'
import { address, hash, listOf, normalize } from '../../verify/rlp/codecs.ts'
import { type Case, callsTo, resultOf, type Trial, trialOf } from '../case.ts'
import { firstDifference, Item } from '../difference.ts'

export function stateTrials(subject: Case): Trial[] {
  return [
    ...callsTo(subject.calls, 'eth_getProof').map((call) => proofTrial(subject, call)),
    ...callsTo(subject.calls, 'eth_getCode').map((call) => codeTrial(subject, call)),
    ...callsTo(subject.calls, 'eth_feeHistory').map((call) => feesTrial(subject, call)),
  ]
}

function proofTrial(subject: Case, call: Exchange): Trial {
  const keys = (): Hex[] => normalize(listOf(hash), call.request.params[1])
  let account: Account | undefined
  const verify = async (): Promise<(Check | undefined)[]> => {
    if (subject.truth.proof) account = (await accountIn(subject, call, keys(), subject.truth.proof)).value
    const { value, misstated } = await accountIn(subject, call, keys(), resultOf(call))
    account = value
    return [misstated]
  }
  const describe = (check: Check): string => {
    const claims = resultOf(call) as Claims
    const owner = `account ${call.request.params[0]}`
    const { balance, nonce, slots = [] } = account ?? {}
    const slotOf = (key: Hex): unknown =>
      asList(claims.storageProof ?? []).find((slot) => BigInt(asRecord(slot).key as Hex) === BigInt(key))
    const ofSlots = slots.map(({ value }, index) => {
      const key = keys()[index] as Hex
      return firstDifference(slotOf(key) ?? {}, new Item(`slot ${key} of ${owner}`, { value }))
    })
    return (
      firstDifference(claims, new Item(owner, { balance, nonce })) ??
      ofSlots.find(Boolean) ??
      `the proof of ${owner} does not lead from its ${check}`
    )
  }
  return trialOf(verify, describe)
}

function codeTrial(subject: Case, call: Exchange): Trial {
  const verify = async (): Promise<Check[]> => {
    verifyCode((await accountIn(subject, call, [], subject.truth.proof)).value, resultOf(call))
    return []
  }
  return trialOf(verify, () => `the code of account ${call.request.params[0]} does not have its hash`)
}

function feesTrial({ header, isFinal, truth, rules }: Case, call: Exchange): Trial {
  const headers = [...(truth.ancestors ?? []), header]
  let misstatedAt: BlockHeader | undefined
  const verify = (): (Check | undefined)[] => {
    if (!isFinal || call.request.params[1] !== header.fields.number) throw new Missing()
    misstatedAt = readFees(asRecord(resultOf(call)), headers, rules.family).misstatedAt
    return [misstatedAt && 'feeHistory']
  }
  return trialOf(verify, () => `block ${misstatedAt?.number} has a false base fee or gas ratio`)
}

function accountIn(
  { header }: Case,
  { request: { params } }: Exchange,
  keys: readonly Hex[],
  proof: unknown,
): Promise<Checked<Account>> {
  if (asRecord(params.at(-1)).blockHash !== header.hash || !commitsToState(header)) throw new Missing()
  return verifyAccount(header, normalize(address, params[0]), keys, proof, async () => {})
}
