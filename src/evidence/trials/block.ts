import type { Exchange } from '../../upstream/send.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { matchUncles, misstatesUncles, verifyBody } from '../../verify/body.ts'
import { asRecord, type Claims, deniesHex, isAbsent, isRecord } from '../../verify/claims.ts'
import { type Check, Missing } from '../../verify/errors.ts'
import { verifyHeader } from '../../verify/header.ts'
import { recoverSenders } from '../../verify/senders.ts'
import { type Case, callsTo, resultOf, type Trial, trialOf } from '../case.ts'
import { firstDifference, Item, listDifference } from '../difference.ts'
import { sendersIn, trueHeader, trueTransactions, trueWithdrawals } from '../true-items.ts'

export function blockTrials(subject: Case): Trial[] {
  const blocks = callsTo(subject.calls, 'eth_getBlockByHash', 'eth_getBlockByNumber')
  const uncles = callsTo(subject.calls, 'eth_getUncleByBlockHashAndIndex')
  return [
    ...blocks.map((call) => headerTrial(subject, call)),
    ...blocks.filter(({ request }) => request.params[1] === true).map((call) => bodyTrial(subject, call)),
    ...(uncles.length > 0 ? [unclesTrial(subject, uncles)] : []),
  ]
}

function headerTrial({ header, rules, isFinal }: Case, call: Exchange): Trial {
  const [asked] = call.request.params
  const reply = (): Claims => (isRecord(resultOf(call)) ? (resultOf(call) as Claims) : {})
  const isAboutHeader = (): boolean =>
    asked === header.hash || asked === header.fields.number || reply().hash === header.hash
  const altered = (): string | undefined => firstDifference(reply(), trueHeader(header, rules.family))
  const verify = (): (Check | undefined)[] => {
    const { hash, number } = verifyHeader(resultOf(call), rules.family)
    if (call.request.method === 'eth_getBlockByHash') return [hash === asked ? undefined : 'blockHash']
    if (!String(asked).startsWith('0x')) return []
    if (number !== Number(asked)) return ['blockNumber']
    if (number !== header.number || hash === header.hash) return []
    if (isFinal) return ['blockHash']
    throw new Missing()
  }
  const describe = (check: Check): string | undefined => {
    if (check === 'blockNumber') return `block ${Number(reply().number)} was sent for block ${Number(asked)}`
    if (!isAboutHeader()) return undefined
    const lacking = Object.keys(header.fields).find((name) => isAbsent(reply()[name]))
    return altered() ?? (lacking && `block ${header.number} lacks its ${lacking}`)
  }
  return trialOf(verify, describe, () => reply().hash === header.hash && !!altered())
}

function bodyTrial(subject: Case, call: Exchange): Trial {
  const { header, rules, truth } = subject
  const { family } = rules
  const verify = (): (Check | undefined)[] => {
    const reply = resultOf(call)
    const [asked] = call.request.params
    if (isAbsent(reply)) throw new Missing()
    const block = asRecord(reply, 'the block')
    const claimsHeader = asked === header.fields.number && !deniesHex(block.hash ?? '', header.hash)
    if (asked !== header.hash && !claimsHeader) throw new Missing()
    const coverage = family.coverageOf(header.number)
    if (coverage === 'most') family.partialVerifier?.block(header, block, rules)
    if (coverage !== 'all') return []
    const { value, misstated } = verifyBody(header, block, rules)
    const misstatesSender = truth.body
      ? sendersIn(truth.body, family).some((sender, index) => deniesHex(value.claims.senders[index], sender))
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
      return firstDifference(block, new Item(owner, { uncles: truth.uncles?.map(({ hash }) => hash) ?? [] }))
    if (!truth.body) return undefined
    return check === 'withdrawalsRoot'
      ? listDifference('withdrawals', block.withdrawals, trueWithdrawals(truth.body), owner)
      : listDifference('transactions', block.transactions, trueTransactions(subject, truth.body), owner)
  }
  return trialOf(verify, describe, () => !!truth.body)
}

/** The calls ask for one uncle after another, until the header's hash of them is met or no more can exist. */
function unclesTrial({ header, rules: { family }, truth }: Case, calls: readonly Exchange[]): Trial {
  const verify = (): (Check | undefined)[] => {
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
    const items = truth.uncles?.map((uncle) => new Item(`uncle ${uncle.hash}`, trueHeader(uncle, family).fields))
    return items && listDifference('uncles', calls.map(resultOf), items, `block ${header.number}`)
  }
  return trialOf(verify, describe)
}
