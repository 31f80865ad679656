import { fromHex, type Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import { verifyAccessList } from '../../verify/access-list.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { matchUncles, misstatesUncles, verifyBody } from '../../verify/body.ts'
import { asRecord, type Claims, deniesHex, deniesNumber, isAbsent, isRecord } from '../../verify/claims.ts'
import { coverageOf } from '../../verify/coverage.ts'
import { type Check, Missing } from '../../verify/errors.ts'
import { verifyHeader } from '../../verify/header.ts'
import { data, hash, normalize } from '../../verify/rlp/codecs.ts'
import { recoverSenders } from '../../verify/senders.ts'
import { decodeRawTransaction, verifyTransaction } from '../../verify/signed-transaction.ts'
import {
  Expected,
  expectedHeader,
  expectedTransactions,
  expectedWithdrawals,
  firstDifference,
  listDifference,
  sendersIn,
} from '../difference.ts'
import { type CheckInput, type Contradiction, callsTo, type FailedChecks, resultOf, runVerifier } from './input.ts'

export function checkHeader(
  { header, rules, isFinal, isSigned }: CheckInput,
  call: Exchange,
): Promise<Contradiction[]> {
  const [asked] = call.request.params
  const reply = (): Claims => (isRecord(resultOf(call)) ? (resultOf(call) as Claims) : {})
  const isAboutHeader = (): boolean =>
    asked === header.hash || asked === header.fields.number || reply().hash === header.hash
  const altered = (): string | undefined => firstDifference(reply(), expectedHeader(header, rules.family))
  const verify = (): FailedChecks => {
    const { hash, number } = verifyHeader(resultOf(call), rules.family)
    if (call.request.method === 'eth_getBlockByHash') return [hash === asked ? undefined : 'blockHash']
    if (!String(asked).startsWith('0x')) return []
    if (number !== Number(asked)) return ['blockNumber']
    if (number !== header.number || hash === header.hash) return []
    if (isSigned) return ['signedChain']
    if (isFinal) return ['blockHash']
    throw new Missing()
  }
  const describe = (check: Check): string | undefined => {
    if (check === 'blockNumber') return `block ${Number(reply().number)} was sent for block ${Number(asked)}`
    if (check === 'signedChain')
      return `its block ${header.number} is ${normalize(hash, reply().hash)}, and the signed one is ${header.hash}`
    if (!isAboutHeader()) return undefined
    const lacking = Object.keys(header.fields).find((name) => isAbsent(reply()[name]))
    return altered() ?? (lacking && `block ${header.number} lacks its ${lacking}`)
  }
  return runVerifier(verify, describe, () => reply().hash === header.hash && !!altered())
}

export function checkBody(input: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const { header, rules, truth } = input
  const { family } = rules
  const verify = (): FailedChecks => {
    const reply = resultOf(call)
    const [asked] = call.request.params
    if (isAbsent(reply)) throw new Missing()
    const block = asRecord(reply, 'the block')
    const claimsHeader = asked === header.fields.number && !deniesHex(block.hash ?? '', header.hash)
    if (asked !== header.hash && !claimsHeader) throw new Missing()
    const coverage = coverageOf(header, rules)
    if (coverage === 'most') family.partialVerifier?.block(header, block, rules)
    if (coverage !== 'all') return []
    const { value, misstated } = verifyBody(header, block, rules)
    const misstatesSender = truth.body
      ? sendersIn(truth.body, family).some((sender, index) => deniesHex(value.claims.unchecked.senders[index], sender))
      : recoverSenders(value, family).misstated
    const uncles = truth.uncles ?? matchUncles(header, [])
    return [
      misstated === 'blockHash' ? undefined : misstated,
      misstatesSender ? 'sender' : undefined,
      uncles && misstatesUncles(value, uncles) ? 'sha3Uncles' : undefined,
    ]
  }
  const describe = (check: Check): string | undefined => {
    const block = resultOf(call) as Claims
    const owner = `block ${header.number}`
    if (check === 'sha3Uncles')
      return firstDifference(block, new Expected(owner, { uncles: truth.uncles?.map(({ hash }) => hash) ?? [] }))
    if (!truth.body) return undefined
    return check === 'withdrawalsRoot'
      ? listDifference('withdrawals', block.withdrawals, expectedWithdrawals(truth.body), owner)
      : listDifference('transactions', block.transactions, expectedTransactions(input, truth.body), owner)
  }
  return runVerifier(verify, describe, () => !!truth.body)
}

/** The calls ask for one uncle after another, until they match the header's `sha3Uncles` or no more can exist. */
export function checkUncles({ header, rules: { family }, truth, calls: all }: CheckInput): Promise<Contradiction[]> {
  const calls = callsTo(all, 'eth_getUncleByBlockHashAndIndex')
  const verify = (): FailedChecks => {
    if (calls.some(({ request: { params } }, index) => params[0] !== header.hash || Number(params[1]) !== index))
      throw new Missing()
    const uncles: BlockHeader[] = []
    for (const call of calls) {
      uncles.push(verifyHeader(resultOf(call), family))
      if (matchUncles(header, uncles)) return []
    }
    if (uncles.length < family.maxUncles) throw new Missing()
    return ['sha3Uncles']
  }
  const describe = (): string | undefined => {
    const items = truth.uncles?.map((uncle) => expectedHeader(uncle, family, `uncle ${uncle.hash}`))
    return items && listDifference('uncles', calls.map(resultOf), items, `block ${header.number}`)
  }
  return runVerifier(verify, describe)
}

export function checkAccessList({ header }: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const verify = (): FailedChecks => {
    if (call.request.params[0] !== header.hash || !header.fields.blockAccessListHash) throw new Missing()
    verifyAccessList(header, resultOf(call))
    return []
  }
  return runVerifier(verify, () => `the access list of block ${header.number} does not have its hash`)
}

function hashAskedIn({ request }: Exchange): Hex {
  return normalize(hash, request.params[0])
}

export function checkTransactionFields(input: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const { body } = input.truth
  const verify = (): Check[] => {
    verifyTransaction(hashAskedIn(call), resultOf(call), input.rules)
    return []
  }
  const describe = (): string => {
    const item = body && expectedTransactions(input, body).find(({ fields }) => fields.hash === hashAskedIn(call))
    return (item && firstDifference(resultOf(call), item)) ?? `the fields sent are not those of ${hashAskedIn(call)}`
  }
  return runVerifier(verify, describe)
}

export function checkInclusion({ header, truth }: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const verify = (): FailedChecks => {
    const { blockHash, blockNumber } = asRecord(resultOf(call))
    const hashes = truth.body?.transactionHashes ?? truth.votedTransactions?.map((each) => each.hash)
    if (!hashes || deniesHex(blockHash ?? '', header.hash) || deniesNumber(blockNumber, header.number))
      throw new Missing()
    return [hashes.includes(hashAskedIn(call)) ? undefined : 'position']
  }
  return runVerifier(verify, () => `transaction ${hashAskedIn(call)} is not in block ${header.number}`)
}

export function checkSentHash({ rules }: CheckInput, call: Exchange): Promise<Contradiction[]> {
  const sent = (): Hex => decodeRawTransaction(fromHex(normalize(data, call.request.params[0])), rules).hash
  const verify = (): FailedChecks => {
    if (isAbsent(resultOf(call))) throw new Missing()
    return [deniesHex(resultOf(call), sent()) ? 'transactionHash' : undefined]
  }
  return runVerifier(verify, () => `the transaction sent has the hash ${sent()}`)
}
