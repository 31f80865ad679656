// Which replies are sent with HTTP 503. ethers reports any error of a contract call under HTTP 200 as a revert, and
// under 503 most clients discard the whole body.

const CONTRACT_CALLS: ReadonlySet<string | undefined> = new Set(['eth_call', 'eth_estimateGas'])
/** Sends, new filters and a filter's changes: asking again does not simply give the same reply. */
const HAS_EFFECT = /^eth_(send|new|getFilterChanges)/

interface NamedCall {
  readonly method: string | undefined
}

export function httpStatus(replies: readonly (NamedCall & { readonly outcome: string })[]): 200 | 503 {
  const refused = replies.filter(({ outcome }) => outcome === 'refused')
  return refused.some(isContractCall) || (refused.length > 0 && refused.length === replies.length) ? 503 : 200
}

/** The calls that decide the status, if the batch also holds a call whose reply a 503 must not take with it. */
export function callsToAnswerFirst<Call extends NamedCall>(calls: readonly Call[]): Call[] {
  return calls.some(hasEffect) ? calls.filter(isContractCall) : []
}

export function hasEffect({ method = '' }: NamedCall): boolean {
  return HAS_EFFECT.test(method)
}

function isContractCall({ method }: NamedCall): boolean {
  return CONTRACT_CALLS.has(method)
}
