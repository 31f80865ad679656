import { sendUnknownType } from '../../execution/transactions/send-unknown-type.ts'
import type { Agreed } from '../../quorum/assured.ts'
import { ignoreRefusal } from '../../quorum/refusal.ts'
import { fromHex, type Hex } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import {
  BadTransaction,
  decodeRawTransaction,
  hasUnknownType,
  type SignedTransaction,
} from '../../verify/signed-transaction.ts'
import { type Answer, answer, localAnswer } from '../answer.ts'
import { executionError, RpcError, SERVER_ERROR } from '../errors.ts'
import { type Method, method, type Services } from '../method.ts'
import { bytes, optional, uint64 } from '../params.ts'
import { receiptAt } from './transactions.ts'

/** EIP-7966: the transaction is in the pool, but was not mined in time. */
const NOT_MINED_IN_TIME = 4

export const sendRawTransaction: Method = method([bytes], async (services, request, raw) => {
  const hash = await submit(services, request, raw)
  return typeof hash === 'string' ? localAnswer(hash) : answer(hash)
})

export const sendRawTransactionSync: Method = method(
  [bytes, optional(milliseconds, 0)],
  async (services, request, raw, wait) => {
    const { config, consensus, execution } = services
    const sent = await submit(services, request, raw)
    const hash = typeof sent === 'string' ? sent : sent.value
    const awaitReceipt = async (step: RequestContext): Promise<Answer | undefined> => {
      while (!step.aborted) {
        const head = await consensus.agreedHead(step)
        const { position } = await execution.locator.locate(hash, step)
        const found = position && (await receiptAt(services, step, position, hash))
        if (found && found.text !== 'null') return found
        await consensus.head.movedFrom(head, step)
      }
      return undefined
    }
    const limit = Math.min(wait || config.timeout, config.timeout)
    const receipt = await withDeadline(limit, awaitReceipt, request).catch(ignoreRefusal)
    if (receipt) return receipt
    throw new RpcError(
      NOT_MINED_IN_TIME,
      "The transaction was added to the transaction pool but wasn't processed in time",
      hash,
    )
  },
)

/** Resolves with the hash. It is computed here, unless a quorum gives another for a type that is not known. */
async function submit(
  { upstreams, consensus, execution }: Services,
  request: RequestContext,
  raw: Hex,
): Promise<Hex | Agreed<Hex>> {
  await consensus.head.chainId(request)
  const envelope = fromHex(raw)
  if (upstreams.unknownForms.mayVote && hasUnknownType(envelope, upstreams.rules.family)) {
    const result = await sendUnknownType(upstreams, raw, request)
    if ('rejection' in result) throw executionError(result.rejection)
    return result.hash
  }
  let signed: SignedTransaction
  try {
    signed = decodeRawTransaction(envelope, upstreams.rules)
  } catch (error) {
    throw error instanceof BadTransaction ? new RpcError(SERVER_ERROR, error.message) : error
  }
  const rejection = await execution.sender.send(raw, signed, request)
  // A rejection is the pools' word and no chain data, so it has no assurance level.
  if (rejection) throw executionError(rejection)
  return signed.hash
}

function milliseconds(json: unknown): number {
  return typeof json === 'number' && json >= 0 ? json : uint64(json)
}
