import { MethodNotOffered } from '../execution/calls.ts'
import type { Assurance, Assured } from '../quorum/assured.ts'
import { Pruned, Refusal, type RefusalReason } from '../quorum/refusal.ts'
import { fromHex, type Hex, toHex } from '../runtime/bytes.ts'
import { withPlainNumbers } from '../runtime/json.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { type ExecutionError, SERVER_ERROR } from '../upstream/execution-error.ts'
import type { Topic } from '../upstream/health.ts'
import type { QuerySubject } from '../upstream/query-subject.ts'
import type { TrustedHeader } from '../verify/block-header.ts'

export { INVALID_PARAMS, SERVER_ERROR } from '../upstream/execution-error.ts'
export const PARSE_ERROR = -32700
export const INVALID_REQUEST = -32600
export const METHOD_NOT_FOUND = -32601
/** Not -32603, which clients take for a contract's revert. */
export const REFUSED = -32002
export const RESPONSE_TOO_LARGE = -32003
export const LIMIT_EXCEEDED = -32005
const PRUNED_HISTORY = 4444

const LONGEST_NAME_ECHOED = 128
const STATE_TOPICS: readonly Topic[] = ['proof', 'state', 'call', 'trace', 'estimate']

/** Refusals that last until an operator acts. */
const PERMANENT_REASONS: ReadonlySet<string> = new Set([
  'halted',
  'unverifiable',
  'belowMinAssurance',
  'belowMinBasis',
  'internal',
])
/** Under HTTP 200, as in a partly refused batch, Squid retries only such words: `request.*timed out`. */
const RETRY_ADVICE = '. Retry as for a request that timed out'

/** An error that goes to the client as it is. */
export class RpcError extends Error {
  readonly code: number
  readonly data: unknown
  readonly assurance: Assurance | undefined
  readonly block: TrustedHeader | undefined
  readonly maxBasis: 'quorum' | undefined

  /** An error that says something about the chain, as a revert does, takes the label of its `source`. */
  constructor(code: number, message: string, data?: unknown, source?: Assured<unknown>) {
    super(withPlainNumbers(message))
    this.code = code
    this.data = data
    this.assurance = source?.assurance
    this.block = source?.block
    this.maxBasis = source?.maxBasis
  }
}

export function executionError({ code, message, data }: ExecutionError, source?: Assured<unknown>): RpcError {
  const reason = data && revertReason(data)
  return new RpcError(code, reason ? `${message}: ${reason}` : message, data, source)
}

export function refusalError(message: string, reason: RefusalReason | 'internal'): RpcError {
  const advice = PERMANENT_REASONS.has(reason) ? '' : RETRY_ADVICE
  return new RpcError(REFUSED, `no verified answer: ${message}${advice}`, { reason })
}

/** What the client is told of anything that a method throws. A bug is logged, and not shown. */
export function toRpcError(error: unknown, method: string, log: Logger, requestId?: string): RpcError {
  if (error instanceof RpcError) return error
  if (error instanceof Pruned) return prunedError(error.subject)
  if (error instanceof Refusal) return refusalError(error.message, error.reason)
  if (error instanceof MethodNotOffered)
    return new RpcError(
      METHOD_NOT_FOUND,
      `the method ${method.slice(0, LONGEST_NAME_ECHOED)} does not exist/is not available`,
    )
  log.error({ err: error, requestId }, 'a request failed through a fault in verirpc')
  return refusalError('a fault in verirpc; its log has the details', 'internal')
}

/** Geth's two errors. Hardhat looks for "missing trie node". */
function prunedError({ topic, header, oldestBlock }: QuerySubject): RpcError {
  if (!STATE_TOPICS.includes(topic) || oldestBlock !== undefined)
    return new RpcError(PRUNED_HISTORY, 'pruned history unavailable')
  const root = header?.fields.stateRoot ?? '0x'
  return new RpcError(SERVER_ERROR, `missing trie node ${root.slice(2)} (path ) state ${root} is not available`)
}

const ERROR_SELECTOR = '0x08c379a0'
const PANIC_SELECTOR = '0x4e487b71'
const WORD = 32

/** Solidity's panic codes, as Geth names them. */
const PANICS: ReadonlyMap<number, string> = new Map([
  [0x00, 'generic panic'],
  [0x01, 'assert(false)'],
  [0x11, 'arithmetic underflow or overflow'],
  [0x12, 'division or modulo by zero'],
  [0x21, 'enum overflow'],
  [0x22, 'invalid encoded storage byte array accessed'],
  [0x31, 'out-of-bounds array access; popping on an empty array'],
  [0x32, 'out-of-bounds access of an array or bytesN'],
  [0x41, 'out of memory'],
  [0x51, 'uninitialized function'],
])

/** Decoded here from the revert's bytes, which a quorum agreed on, and not taken from an upstream's message. */
function revertReason(data: Hex): string | undefined {
  const args = fromHex(data).subarray(4)
  const wordAt = (at: number): number => (at + WORD <= args.length ? Number(toHex(args, at, at + WORD)) : Number.NaN)
  const first = wordAt(0)
  if (data.startsWith(PANIC_SELECTOR) && first >= 0)
    return PANICS.get(first) ?? `unknown panic code: 0x${first.toString(16)}`
  const end = first + WORD + wordAt(first)
  if (!data.startsWith(ERROR_SELECTOR) || !(end <= args.length)) return undefined
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(args.subarray(first + WORD, end))
}
