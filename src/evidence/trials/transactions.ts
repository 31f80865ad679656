import { fromHex, type Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import { asRecord, deniesHex, deniesNumber, isAbsent } from '../../verify/claims.ts'
import { type Check, Missing } from '../../verify/errors.ts'
import { data, hash, normalize } from '../../verify/rlp/codecs.ts'
import { decodeRawTransaction, verifyTransaction } from '../../verify/signed-transaction.ts'
import { type Case, callsTo, resultOf, type Trial, trialOf } from '../case.ts'
import { firstDifference } from '../difference.ts'
import { trueTransactions } from '../true-items.ts'

export function transactionTrials(subject: Case): Trial[] {
  return [
    ...callsTo(subject.calls, 'eth_getTransactionByHash').flatMap((call) => [
      fieldsTrial(subject, call),
      placeTrial(subject, call),
    ]),
    ...callsTo(subject.calls, 'eth_sendRawTransaction').map((call) => sendTrial(subject, call)),
  ]
}

function hashAskedIn({ request }: Exchange): Hex {
  return normalize(hash, request.params[0])
}

function fieldsTrial(subject: Case, call: Exchange): Trial {
  const { body } = subject.truth
  const verify = (): Check[] => {
    verifyTransaction(hashAskedIn(call), resultOf(call), subject.rules)
    return []
  }
  const describe = (): string => {
    const item = body && trueTransactions(subject, body).find(({ fields }) => fields.hash === hashAskedIn(call))
    return (item && firstDifference(resultOf(call), item)) ?? `the fields sent are not those of ${hashAskedIn(call)}`
  }
  return trialOf(verify, describe)
}

function placeTrial({ header, truth }: Case, call: Exchange): Trial {
  const verify = (): (Check | undefined)[] => {
    const { blockHash, blockNumber } = asRecord(resultOf(call))
    const hashes = truth.body?.transactionHashes ?? truth.votedTransactions?.map((each) => each.hash)
    if (!hashes || deniesHex(blockHash ?? '', header.hash) || deniesNumber(blockNumber, header.number))
      throw new Missing()
    return [hashes.includes(hashAskedIn(call)) ? undefined : 'position']
  }
  return trialOf(verify, () => `transaction ${hashAskedIn(call)} is not in block ${header.number}`)
}

function sendTrial({ rules }: Case, call: Exchange): Trial {
  const sent = (): Hex => decodeRawTransaction(fromHex(normalize(data, call.request.params[0])), rules).hash
  const verify = (): (Check | undefined)[] => {
    if (isAbsent(resultOf(call))) throw new Missing()
    return [deniesHex(resultOf(call), sent()) ? 'transactionHash' : undefined]
  }
  return trialOf(verify, () => `the transaction sent has the hash ${sent()}`)
}
