import { setTimeout as sleep } from 'node:timers/promises'
import * as Signature from 'ox/Signature'
import * as TxEnvelope from 'ox/TxEnvelopeEip1559'
import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { RpcError } from '../rpc/errors.ts'
import type { Hex } from '../runtime/bytes.ts'
import { withDeadline } from '../runtime/request.ts'
import { revertReason } from './bond-abi.ts'
import type { Challenge } from './refute.ts'
import { addressOf, sign } from './signature.ts'

export interface SentChallenge {
  readonly hash: Hex
  /** Absent if it was not in a block in time. */
  readonly receipt: { readonly status: Hex; readonly gasUsed: Hex } | undefined
}

/** The challenge would fail, and nothing was spent on it. */
export class NotSent extends Error {}

const POLL_MS = 250
const WAIT_MS = 180_000

/** Sends it through the verified client of the contract's chain, and waits for its receipt. */
export async function sendChallenge(
  chain: NodeClient,
  { signed: { contract }, data }: Challenge,
  key: Hex,
  signal: AbortSignal,
): Promise<SentChallenge> {
  const ask = async <T = Hex>(method: string, ...params: unknown[]): Promise<T> =>
    JSON.parse(
      (await withDeadline(chain.config.timeout, (request) => chain.call(method, params, request), signal)).text,
    )
  const notSent = (error: unknown): never => {
    throw error instanceof RpcError ? new NotSent(revertReason(error.data) ?? error.message) : error
  }
  const [from, to] = [addressOf(key), contract.address]
  if ((await ask('eth_getCode', to, 'latest')) === '0x') throw new NotSent(`there is no contract at ${to}`)
  const [gas, nonce, price, tip] = await Promise.all([
    ask('eth_estimateGas', { from, to, data }),
    ask('eth_getTransactionCount', from, 'pending'),
    ask('eth_gasPrice'),
    ask('eth_maxPriorityFeePerGas'),
  ]).catch(notSent)
  const fees = { maxFeePerGas: 2n * BigInt(price) + BigInt(tip), maxPriorityFeePerGas: BigInt(tip) }
  const envelope = TxEnvelope.from({
    chainId: contract.chainId,
    to,
    data,
    gas: BigInt(gas),
    nonce: BigInt(nonce),
    ...fees,
  })
  const signature = Signature.fromHex(sign(TxEnvelope.getSignPayload(envelope), key))
  const hash = await ask('eth_sendRawTransaction', TxEnvelope.serialize(envelope, { signature })).catch(notSent)
  for (const end = performance.now() + WAIT_MS; performance.now() < end && !signal.aborted; await sleep(POLL_MS)) {
    const receipt = await ask<SentChallenge['receipt']>('eth_getTransactionReceipt', hash).catch(ignoreRefusal)
    if (receipt) return { hash, receipt }
  }
  return { hash, receipt: undefined }
}
