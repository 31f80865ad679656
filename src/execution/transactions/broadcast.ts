import { firstOfEachOperator } from '../../quorum/gather.ts'
import type { HedgedRequest } from '../../quorum/hedged-request.ts'
import { type CallError, catchingErrors, errorsIn, meaningOfError, type Outcome } from '../../quorum/outcome.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { largestGroup } from '../../quorum/vote.ts'
import { countOperators } from '../../quorum/voters.ts'
import { ALREADY_KNOWN, SERVER_ERROR } from '../../upstream/execution-error.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'

/** How long the first acceptance or rejection waits for the upstreams that could overturn it. */
const GRACE_MS = 1000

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

/** An upstream that has the transaction already has accepted it, with no value. */
export function sendQuery<T>(name: string, submit: (send: Send) => Promise<T>): UpstreamQuery<Outcome<T | undefined>> {
  const run = catchingErrors(submit)
  return {
    topic: 'send',
    description: `the acceptance of ${name}`,
    block: 'latest',
    mustFinish: true,
    isEligible: (upstream: Upstream) => upstream.takesTransactions,
    run: async (send: Send, upstream: Upstream) => {
      const outcome = await run(send, upstream)
      return 'error' in outcome && outcome.error.message === ALREADY_KNOWN ? { value: undefined } : outcome
    },
  }
}

/** Sends to every upstream that takes transactions, and waits for those that could change the result. */
export async function broadcast<T>(hedged: HedgedRequest<Outcome<T>>): Promise<BroadcastResult> {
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
export function warnThatItMayBeSent(error: unknown): never {
  if (!(error instanceof Refusal)) throw error
  const message = `the transaction may have been sent, and can safely be sent again; ${error.message}`
  throw new Refusal(error.reason, message, error.faults)
}
