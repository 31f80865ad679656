import type { Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import { type Account, verifyAccount, verifyCode } from '../../verify/account.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { asList, asRecord, type Claims } from '../../verify/claims.ts'
import { stateCoverageOf } from '../../verify/coverage.ts'
import { type Check, type Checked, Missing } from '../../verify/errors.ts'
import { readFees } from '../../verify/fee-history.ts'
import { address, hash, listOf, normalize } from '../../verify/rlp/codecs.ts'
import { Expected, firstDifference } from '../difference.ts'
import { type CheckInput, type Contradiction, type FailedChecks, resultOf, runVerifier } from './input.ts'

export function checkProof(input: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const keys = (): Hex[] => normalize(listOf(hash), call.request.params[1])
  let account: Account | undefined
  const verify = async (): Promise<FailedChecks> => {
    if (input.truth.proof) account = (await accountIn(input, call, keys(), input.truth.proof)).value
    const { value, misstated } = await accountIn(input, call, keys(), resultOf(call))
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
      return firstDifference(slotOf(key) ?? {}, new Expected(`slot ${key} of ${owner}`, { value }))
    })
    return (
      firstDifference(claims, new Expected(owner, { balance, nonce })) ??
      ofSlots.find(Boolean) ??
      `the proof of ${owner} does not lead from its ${check}`
    )
  }
  return runVerifier(verify, describe)
}

export function checkCode(input: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const verify = async (): Promise<Check[]> => {
    verifyCode((await accountIn(input, call, [], input.truth.proof)).value, resultOf(call))
    return []
  }
  return runVerifier(verify, () => `the code of account ${call.request.params[0]} does not have its hash`)
}

export function checkFeeHistory(input: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const { header, isFinal, truth, rules } = input
  const headers = [...(truth.ancestors ?? []), header]
  let misstatedAt: BlockHeader | undefined
  const verify = (): FailedChecks => {
    if (!isFinal || call.request.params[1] !== header.fields.number) throw new Missing()
    misstatedAt = readFees(asRecord(resultOf(call)), headers, rules.family).misstatedAt
    return [misstatedAt && 'feeHistory']
  }
  return runVerifier(verify, () => `block ${misstatedAt?.number} has a false base fee or gas ratio`)
}

function accountIn(
  { header, rules }: CheckInput,
  call: Exchange,
  keys: Hex[],
  proof: unknown,
): Promise<Checked<Account>> {
  const { params } = call.request
  if (asRecord(params.at(-1)).blockHash !== header.hash || stateCoverageOf(header, rules) === 'nothing')
    throw new Missing()
  return verifyAccount(header, normalize(address, params[0]), keys, proof, rules, async () => {})
}
