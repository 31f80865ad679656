import { LRUCache } from 'lru-cache'
import type { Consensus } from '../../consensus/consensus.ts'
import { type Assured, combine, derive } from '../../quorum/assured.ts'
import { highestReached } from '../../quorum/gather.ts'
import { askUpstreams } from '../../quorum/hedged-request.ts'
import { type CallError, commonError } from '../../quorum/outcome.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { NONCE_TOO_LOW } from '../../upstream/execution-error.ts'
import type { Send } from '../../upstream/send.ts'
import { asCount, asPresent, deniesHex } from '../../verify/claims.ts'
import { Mismatch } from '../../verify/errors.ts'
import type { SignedTransaction } from '../../verify/signed-transaction.ts'
import type { State } from '../state.ts'
import { broadcast, sendQuery, warnThatItMayBeSent } from './broadcast.ts'
import type { TransactionLocator } from './locate.ts'

/** Long enough to reach every pool or a block; after that a dropped transaction must not leave a gap for ever. */
const SENT_MS = 180_000
const MAX_SENT = 100_000

interface Deps {
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly state: State
  readonly locator: TransactionLocator
}

export class TransactionSender {
  readonly #deps: Deps
  readonly #flights = new SingleFlight<CallError | undefined>()
  /** The senders and nonces of the transactions just sent, which other upstreams may not have heard of. */
  readonly #sent = new LRUCache<string, true>({ maxSize: MAX_SENT, sizeCalculation: () => 1, ttl: SENT_MS })

  constructor(deps: Deps) {
    this.#deps = deps
  }

  /** Sends to every upstream that takes transactions. One acceptance is enough, unless a quorum gives this rejection. */
  send(
    raw: Hex,
    { hash, from, transaction }: SignedTransaction,
    request: RequestContext,
  ): Promise<CallError | undefined> {
    const { upstreams, locator } = this.#deps
    const query = sendQuery(`transaction ${hash}`, async (send) => {
      if (deniesHex(asPresent((await send('eth_sendRawTransaction', raw)).unchecked), hash))
        throw new Mismatch('transactionHash')
    })
    const isMined = async (step: RequestContext): Promise<boolean> => !!(await locator.locateMined(hash, step)).position
    const send = async (): Promise<CallError | undefined> => {
      const { rejections, mayBeAccepted } = await askUpstreams(upstreams, query, request, broadcast)
      // It can be mined before the slower upstreams see it, and they then call its nonce too low.
      const mayBeMined = mayBeAccepted && rejections?.some(({ message }) => message === NONCE_TOO_LOW)
      if (rejections && !(mayBeMined && (await withDeadline(upstreams.timeouts.attempt, isMined, request))))
        return commonError(rejections)
      this.#sent.set(`${from} ${BigInt(transaction.fields.nonce)}`, true)
      return undefined
    }
    return this.#flights.run(raw, request, () => send().catch(warnThatItMayBeSent))
  }

  /** The highest that a quorum reaches, never below the mined nonce, and past what has just been sent from here. */
  async pendingNonce(address: Hex, request: RequestContext): Promise<Assured<Hex>> {
    const { upstreams, consensus, state } = this.#deps
    const header = await consensus.agreedHead(request)
    const run = async (send: Send): Promise<number> =>
      asCount((await send('eth_getTransactionCount', address, 'pending')).unchecked, 'the nonce')
    const query = {
      topic: 'estimate',
      description: `the pending nonce of ${address}`,
      block: header.number,
      run,
    } as const
    const nonces = await Promise.all([
      state.nonce({ header, address, request, needsProof: false }),
      askUpstreams(upstreams, query, request, (hedged) => highestReached(hedged, Number)),
    ])
    return derive(combine(nonces), ([mined, pooled]) => {
      let free = BigInt(pooled > BigInt(mined) ? pooled : mined)
      while (this.#sent.has(`${address} ${free}`)) free++
      return toQuantity(free)
    })
  }
}
