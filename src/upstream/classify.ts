// Providers share no error codes, so a failure is sorted by its words first, then its code, then the HTTP status.

import { isRecord } from '../verify/claims.ts'
import { INVALID_PARAMS, readExecutionError, SERVER_ERROR } from './execution-error.ts'
import { CallFailure, type FailureKind } from './failure.ts'

/** The first match wins: "ranges over 10000 blocks are not supported" is too big, not unsupported. */
const BY_WORDS: readonly [FailureKind, RegExp][] = [
  ['pruned', /pruned|pruning|purged for block|data before txnum|no historical rpc is available/],
  ['behind', /beyond (the )?(current )?head|invalid block range params/],
  ['tooBig', /block range|ranges? over|range \d+ exceeds|max(imum)? (rpc )?range|limited to a [\d,]+ range/],
  ['tooBig', /limited to [\d, -]+ blocks|range is over (the )?limit/],
  [
    'tooBig',
    /returned more than|too many (logs|blocks)|max results|logs matched by|requested blocks|at most \d+ blocks/,
  ],
  [
    'tooBig',
    /response (size|is too big|too large)|request is too big|exceeded max allowed|exceed max (addresses|topics)/,
  ],
  ['tooBig', /batch.{0,40}(too large|limit|size|not allowed|exceed)|too many .{0,60}in the batch/],
  ['pruned', /archive requests/],
  ['denied', /monthly (capacity|quota)|payment required|authenticat|unauthorized|access key|token is invalid/],
  [
    'rateLimited',
    /rate.?limit|too many (requests|connections)|rate exceeded|per second|rps limit|\/sec(ond)?s?\b|code: 1015/,
  ],
  ['pruned', /missing trie node|state.{0,80} (is not |un)available|no state available|proof window/],
  [
    'behind',
    /\b(header|block).{0,20} not found|unknown block|not processed yet|unfinalized data|indexing is in progress/,
  ],
  ['behind', /could not find block|greater than latest|last accepted block|blockoutofrange|invalid block tag/],
  ['behind', /resource not found|height must be less than or equal|blockhash cannot be found|unable to find a block/],
  ['unsupported', /method.{0,80}(not (found|enabled|supported|available)|does not exist|disabled)|unsupported method/],
  ['rejected', /invalid (argument|param)|too many arguments|cannot unmarshal/],
]

const RATE_LIMIT_CODES: ReadonlySet<unknown> = new Set([429, -32005, -32007, -32009, -32012, -32090])
/** For a reply without a code. The words must come first, since later text may echo a client's input. */
const RATE_LIMIT_TEXT = /^\s*(error code: 1015|too many (requests|connections)|rate.?limit)/

const BY_CODE: ReadonlyMap<unknown, FailureKind> = new Map([
  [-32601, 'unsupported'],
  [-32612, 'unsupported'],
  [-32613, 'unsupported'],
  [INVALID_PARAMS, 'rejected'],
  [-39001, 'behind'],
  [4444, 'pruned'],
  [-32801, 'pruned'],
  [429, 'rateLimited'],
  [-32009, 'rateLimited'],
  [402, 'denied'],
])

const BY_STATUS: ReadonlyMap<number, FailureKind> = new Map([
  [401, 'denied'],
  [402, 'denied'],
  [403, 'denied'],
  [413, 'tooBig'],
  [429, 'rateLimited'],
])

const ABOUT_BLOCKS = /range|blocks/
const ABOUT_RESULTS = /results|logs matched|many logs|response|addresses|topics/

/** Enough for any real message, and a bound on the patterns' work. */
const WORDS_READ = 500
const DEFAULT_PAUSE_MS = 1000

export interface FailedReply {
  readonly status: number
  readonly retryAfter?: string | undefined
  /** The JSON-RPC error, or the body where it is not JSON. */
  readonly error: unknown
}

export function classify({ status, retryAfter, error }: FailedReply): CallFailure {
  const { code, message, data } = isRecord(error) ? error : { code: undefined, message: error, data: undefined }
  // Some gateways send a node's error under status 400. Under any other it is the gateway's own.
  const isFromNode = isRecord(error) && (status === 200 || status === 400)
  const executionError = isFromNode ? readExecutionError(error) : undefined
  if (executionError) return new CallFailure('judged', { executionError, original: () => error })
  const words = [message, data].map((part) => (typeof part === 'string' ? part.slice(0, WORDS_READ) : ''))
  const text = words.join(' ').toLowerCase()
  const kind =
    (isBelowStatedHeight(text) ? 'pruned' : undefined) ??
    BY_WORDS.find(([, pattern]) => pattern.test(text))?.[0] ??
    (code === SERVER_ERROR && text.trim() === 'not found' ? 'behind' : BY_CODE.get(code)) ??
    BY_STATUS.get(status) ??
    (status === 200 && !isRecord(error) ? 'malformed' : 'error')
  // A node echoes a client's input in its errors, so words alone must not pause it for every client.
  const asksForPause =
    (status === 429 && kind !== 'tooBig') ||
    (kind === 'rateLimited' && (isRecord(error) ? RATE_LIMIT_CODES.has(code) : RATE_LIMIT_TEXT.test(text)))
  return new CallFailure(kind === 'rateLimited' && code === INVALID_PARAMS ? 'rejected' : kind, {
    code: status !== 200 ? `HTTP ${status}` : Number.isSafeInteger(code) ? `code ${code}` : undefined,
    nodeError:
      isFromNode && Number.isSafeInteger(code) ? { code: code as number, message: words[0] as string } : undefined,
    original: isFromNode ? () => error : undefined,
    ...(kind === 'tooBig' && {
      isRangeLimit: ABOUT_BLOCKS.test(text) && !ABOUT_RESULTS.test(text),
      maxRange: rangeIn(text),
    }),
    waitMs: waitInHeader(retryAfter) ?? (asksForPause ? (waitInError(data, text) ?? DEFAULT_PAUSE_MS) : undefined),
  })
}

/** Anvil has one error for a block that it lacks and for state that it has pruned. Only the numbers tell them apart. */
function isBelowStatedHeight(text: string): boolean {
  const [, height, requested] = /block height is (\d+) but requested was (\d+)/.exec(text) ?? []
  return Number(requested) < Number(height)
}

/** The widest range that the message says would do. */
function rangeIn(text: string): number | undefined {
  const [, from, to] = /range(?: should work)?:? \[?(0x[\da-f]+|\d+)(?:, |-)(0x[\da-f]+|\d+)/.exec(text) ?? []
  const [, stated] =
    /(?:limit of|limited to(?: a| 0 -)?|up to a|range:?|ranges over|at most|set to|blocks is|filter:) (\d[\d,]*)(?! exceeds|[\d,])/.exec(
      text,
    ) ?? []
  const range = from
    ? Number(to) - Number(from) + 1
    : ABOUT_RESULTS.test(text)
      ? undefined
      : Number(stated?.replaceAll(',', ''))
  return range !== undefined && range >= 1 ? range : undefined
}

/** A longer wait is cut to this, so that one odd reply cannot remove an upstream until a restart. */
const LONGEST_WAIT_MS = 600_000
const LONGEST_DURATION = 32
const UNIT_MS: Readonly<Record<string, number>> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, µs: 1e-3, us: 1e-3 }

/** `Retry-After` holds seconds or a date. */
function waitInHeader(retryAfter: string | undefined): number | undefined {
  if (!retryAfter) return undefined
  return bounded(Number.isNaN(Number(retryAfter)) ? Date.parse(retryAfter) - Date.now() : Number(retryAfter) * 1000)
}

/** Infura and Chainstack put it in the error's `data`, and others in its words. */
function waitInError(data: unknown, text: string): number | undefined {
  const { backoff_seconds, try_again_in, rate } = isRecord(data) ? data : ({} as Record<string, unknown>)
  const inWords = /(?:retry|try again) in (\d[\d.hmsµu]*(?: (?:sec|min))?)/.exec(text)?.[1]
  return [backoff_seconds, isRecord(rate) && rate.backoff_seconds, try_again_in, inWords]
    .map((hint) => bounded(millisecondsIn(hint)))
    .find((ms) => ms !== undefined)
}

/** Seconds, or a duration as Go writes it: `4ms`, `10m0s`. */
function millisecondsIn(hint: unknown): number {
  if (typeof hint === 'number') return hint * 1000
  if (typeof hint !== 'string' || hint.length > LONGEST_DURATION) return Number.NaN
  const parts = [...hint.matchAll(/([\d.]+) ?(ms|µs|us|h|m|s)/g)]
  return (
    parts.reduce((ms, [, count, unit]) => ms + Number(count) * (UNIT_MS[unit as string] as number), 0) || Number.NaN
  )
}

function bounded(ms: number): number | undefined {
  return ms >= 0 ? Math.min(Math.ceil(ms), LONGEST_WAIT_MS) : undefined
}
