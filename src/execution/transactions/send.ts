import { LRUCache } from 'lru-cache'
import type { Consensus } from '../../consensus/consensus.ts'
import { type Assured, combine, derive } from '../../quorum/assured.ts'
import { firstOfEachOperator, highestReached } from '../../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../../quorum/hedged-request.ts'
import {
  type CallError,
  catchingErrors,
  commonError,
  errorsIn,
  meaningOfError,
  type Outcome,
} from '../../quorum/outcome.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import { countOperators, type UpstreamSet } from '../../quorum/upstream-set.ts'
import { largestGroup } from '../../quorum/vote.ts'
import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { ALREADY_KNOWN, NONCE_TOO_LOW, SERVER_ERROR } from '../../upstream/execution-error.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import { asCount, asPresent, deniesHex } from '../../verify/claims.ts'
import { Mismatch } from '../../verify/errors.ts'
import type { SignedTransaction } from '../../verify/signed-transaction.ts'
import type { State } from '../state.ts'
import type { TransactionLocator } from './locate.ts'

/** How long the first acceptance or rejection waits for the upstreams that could overturn it. */
const GRACE_MS = 1000
/** Long enough to reach every pool or a block; after that a dropped transaction must not leave a gap for ever. */
const SENT_MS = 180_000
const MAX_SENT = 100_000

const REJECTED: CallError = {
  code: SERVER_ERROR,
  message: 'every upstream rejected the transaction, for different reasons',
}

interface BroadcastResult {
  /** One for each operator, if a quorum rejected it. */
  readonly rejections: readonly CallError[] | undefined
  /** Whether some upstream accepted it, or may have before its connection failed. */
  readonly mayBeAccepted: boolean
}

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
    const isMined = async (step: RequestContext): Promise<boolean> => !!(await locator.locateMined(hash, step)).position
    const send = async (): Promise<CallError | undefined> => {
      const { rejections, mayBeAccepted } = await askUpstreams(upstreams, sendQuery(raw, hash), request, broadcast)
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

function sendQuery(raw: Hex, hash: Hex): UpstreamQuery<Outcome<Hex>> {
  const run = catchingErrors(async (send: Send) => {
    if (deniesHex(asPresent((await send('eth_sendRawTransaction', raw)).unchecked), hash))
      throw new Mismatch('transactionHash')
    return hash
  })
  return {
    topic: 'send',
    description: `the acceptance of transaction ${hash}`,
    block: 'latest',
    mustFinish: true,
    isEligible: (upstream: Upstream) => upstream.takesTransactions,
    run: async (send: Send, upstream: Upstream) => {
      const outcome = await run(send, upstream)
      return 'error' in outcome && outcome.error.message === ALREADY_KNOWN ? { value: hash } : outcome
    },
  }
}

async function broadcast(hedged: HedgedRequest<Outcome<Hex>>): Promise<BroadcastResult> {
  const { upstreams } = hedged
  const operators = countOperators(upstreams.all.filter(({ takesTransactions }) => takesTransactions))
  const needed = Math.min(upstreams.quorum, operators)
  let graceEnd: number | undefined
  let hadFailure = false
  for (;;) {
    hedged.askAll()
    hadFailure ||= upstreams.all.some((upstream) => hedged.failuresOf(upstream))
    const accepting = new Set(
      hedged.results.flatMap(({ upstream, value }) => ('value' in value ? upstream.operator : [])),
    )
    const rejections = errorsIn(
      firstOfEachOperator(hedged.results.filter(({ upstream }) => !accepting.has(upstream.operator))),
    )
    // The reason needs a quorum of its own: a liar's "nonce too low" would invite a second payment.
    const alike = largestGroup(rejections, meaningOfError)
    const isRejected = alike.length >= needed || rejections.length === operators
    if (isRejected || accepting.size > 0) {
      graceEnd ??= performance.now() + Math.min(GRACE_MS, upstreams.timeouts.grace)
      if (operators - accepting.size < needed || !hedged.awaitsMore || performance.now() >= graceEnd) {
        return {
          rejections: !isRejected ? undefined : alike.length >= needed ? alike : [REJECTED],
          mayBeAccepted: accepting.size + hedged.pending.length > 0 || hadFailure,
        }
      }
    }
    await hedged.progress(graceEnd)
  }
}

/** A client that takes a refusal for a rejection would sign the payment again, with the next nonce. */
function warnThatItMayBeSent(error: unknown): never {
  if (!(error instanceof Refusal)) throw error
  const message = `the transaction may have been sent, and can safely be sent again; ${error.message}`
  throw new Refusal(error.reason, message, error.faults)
}
