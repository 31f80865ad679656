// A revert, or a pool's rejection of a transaction, is a result and not a failure of the node. Every client words such
// errors in its own way, so they are translated to Geth's.

import type { Hex } from '../runtime/bytes.ts'
import { type Claims, isRecord } from '../verify/claims.ts'

export const REVERTED = 3
export const INVALID_PARAMS = -32602
/** Geth's code for whatever has no other. */
export const SERVER_ERROR = -32000

/** In Geth's code and words. Two errors are the same if their code, message and data are. */
export interface ExecutionError {
  readonly code: number
  readonly message: string
  /** A revert's bytes. */
  readonly data?: Hex
  /** Words that say more than `message`, and that not every client has. They are served if a whole quorum gives them. */
  readonly exact?: string
}

export const ALREADY_KNOWN = 'already known'
export const NONCE_TOO_LOW = 'nonce too low'
export const EXECUTION_FAILED = 'execution failed'
const REVERT = 'execution reverted'

/** Geth's words, and how others put it. The first match wins. */
const DIALECTS: readonly (readonly [string, RegExp])[] = [
  [REVERT, /^(error: )?(revert|transaction reverted|vm exception.{0,60}revert)|execution reverted/],
  [
    ALREADY_KNOWN,
    /already ?(known|imported|in mempool)|\bknown transaction|transaction already exists|existing tx with same hash/,
  ],
  [NONCE_TOO_LOW, /nonce (is )?too low|oldnonce/],
  ['nonce too high', /nonce (is )?too (high|distant)|noncegap/],
  ['replacement transaction underpriced', /replacement.{0,20}(underpriced|not ?allowed)|could not replace existing tx/],
  [
    'max fee per gas less than block base fee',
    /less than (the )?block base ?fee|below current base ?fee|fee ?cap (is )?too low/,
  ],
  ['max priority fee per gas higher than max fee per gas', /priority fee.{0,20}(higher than|exceeds|greater than) max/],
  ['transaction underpriced', /underpriced|fee ?too ?low|gas price (is )?(too low|below)|below minimum/],
  [
    'insufficient funds for gas * price + value',
    /insufficient ?(funds|sender balance|balance for)|upfront (gas )?cost exceeds|out ?of ?fund|enough funds/,
  ],
  [
    'intrinsic gas too low',
    /intrinsic gas (too low|exceeds)|callgascostmorethan|gasfloormorethan|insufficient gas for floor|gas limit below intrinsic/,
  ],
  // EIP-7825's cap on one transaction.
  ['transaction gas limit too high', /transaction gas limit (too high|cap)|exceeds max(imum)? transaction gas limit/],
  [
    'exceeds block gas limit',
    /exceeds (the )?block gas limit|intrinsic gas too high|gas limit too high|block gas limit reached/,
  ],
  ['tx fee exceeds the configured cap', /exceeds the configured cap|fee cap exceeded/],
  ['invalid chain id for signer', /(invalid|wrong) ?(tx ?)?chain ?id/],
  ['only replay-protected (EIP-155) transactions allowed over RPC', /replay.protected/],
  ['transaction type not supported', /(transaction|tx) type (is )?not supported/],
  ['invalid sender', /invalid sender|invalid (transaction )?signature/],
  ['oversized data', /oversized data/],
  ['out of gas', /out ?of ?gas|gas required exceeds/],
  ['invalid opcode', /invalid ?(fe)?opcode|opcodenotfound|bad ?instruction|notactivated/],
  ['invalid jump destination', /(invalid|bad) ?jump/],
  ['stack underflow', /stack ?underflow/],
  ['stack limit reached', /stack ?overflow|stack limit reached/],
  ['write protection', /write protection|statechangeduringstatic|staticcallviolation/],
  ['max code size exceeded', /max (init)?code size exceeded|contractsizelimit|initcodesizelimit/],
  ['return data out of bounds', /return data out of bounds|outofoffset|accessviolation/],
  ['invalid code: must not begin with 0xef', /must not begin with 0xef|startingwithef/],
  ['contract address collision', /address collision|createcollision/],
  ['max call depth exceeded', /max call depth|calltoodeep/],
  ['precompile failed', /precompile ?(error|fail)|\bbn25[46]:|malformed point|not on curve|invalid input length/],
  ['sender not an eoa', /sender (is )?not an eoa/],
  ['block numbers must be in order', /block numbers must be in order/],
  ['block timestamps must be in order', /block timestamps must be in order/],
  [EXECUTION_FAILED, /^evm error/],
]

/** Errors that Geth tells apart from one of the above, and other clients do not. */
const GETH_VARIANTS = new RegExp(
  [
    'gas required exceeds allowance',
    'contract creation code storage out of gas',
    'insufficient (funds|balance) for transfer',
    'insufficient gas for floor data gas cost',
    'max initcode size exceeded',
    'block gas limit reached',
    'transaction gas price below minimum',
  ].join('|'),
)

/** The specification of `eth_simulateV1` gives its errors codes of their own. Clients word them as they like. */
const SIMULATION_ERRORS: ReadonlyMap<unknown, string> = new Map([
  [-38010, NONCE_TOO_LOW],
  [-38011, 'nonce too high'],
  [-38012, 'max fee per gas less than block base fee'],
  [-38013, 'intrinsic gas too low'],
  [-38014, 'insufficient funds for gas * price + value'],
  [-38015, 'block gas limit reached'],
  [-38020, 'block numbers must be in order'],
  [-38021, 'block timestamps must be in order'],
  [-38022, 'a precompile cannot be moved to its own address'],
  [-38023, 'two precompiles cannot be moved to one address'],
  [-38024, 'sender not an eoa'],
  [-38025, 'max initcode size exceeded'],
  [-38026, 'client limit exceeded'],
])

/** Where a message has a revert's reason: as Geth, Hardhat, and Ganache and others put it. */
const REASONS: readonly RegExp[] = [
  /execution reverted: (.+)/is,
  /reverted with reason string '(.+)'/is,
  /(?:execution reverted|(?:^|: )revert(?:ed)?)(?:: | (?!with(?:out)? |0x|\W))(.+)/is,
]

const WORDS_READ = 500

/** Geth's words for an error text that is known in some dialect. */
export function gethWordsFor(text: string): string | undefined {
  const words = text.slice(0, WORDS_READ).toLowerCase()
  return DIALECTS.find(([, pattern]) => pattern.test(words))?.[0]
}

/** The error as a client gives it that lacks the codes of `eth_simulateV1`. */
export function withoutSimulationCode<E extends ExecutionError>(error: E): E {
  if (!SIMULATION_ERRORS.has(error.code)) return error
  return { ...error, code: SERVER_ERROR, message: gethWordsFor(error.message) ?? error.message }
}

/** A revert is looked for first: its reason is the contract's text, and can imitate any other error. */
export function readExecutionError({ code, message, data }: Claims): ExecutionError | undefined {
  // Hardhat nests the bytes, and older Nethermind puts its words beside them.
  const detail = isRecord(data) ? data.data : data
  const [inMessage, inDetail] = [message, detail].map((text) =>
    typeof text === 'string' ? gethWordsFor(text) : undefined,
  )
  const bytes = typeof detail === 'string' ? revertBytesIn(detail) : undefined
  const said = typeof message === 'string' ? message.slice(0, WORDS_READ) : ''
  // ZKsync gives a pool's rejections a revert's code, and no bytes.
  const isRejection = bytes === '0x' && (code === REVERTED ? said !== '' : !!inMessage)
  const hasRevertCode = (code === REVERTED || code === -32015) && !isRejection
  if (inMessage === REVERT || inDetail === REVERT || (bytes && hasRevertCode)) {
    const reason = (bytes ?? '0x') === '0x' && reasonIn(said)
    return { code: REVERTED, message: REVERT, data: bytes ?? '0x', ...(reason && { exact: `${REVERT}: ${reason}` }) }
  }
  const simulated = SIMULATION_ERRORS.get(code)
  if (simulated) return { code: code as number, message: simulated, exact: said }
  const words = inMessage ?? inDetail
  const exact = GETH_VARIANTS.exec(said)?.[0]
  return words ? { code: SERVER_ERROR, message: words, ...(exact && { exact }) } : undefined
}

function reasonIn(message: string): string | undefined {
  const reason = REASONS.map((pattern) => pattern.exec(message)?.[1]).find(Boolean)
  // Nethermind appends "revert" where there is no reason.
  return reason?.toLowerCase() === 'revert' ? undefined : reason
}

function revertBytesIn(detail: string): Hex | undefined {
  const hex = /^(?:reverted:? |err: )?(0x[\da-f]*)(?: |$)/i.exec(detail)?.[1]
  return hex && hex.length % 2 === 0 ? (hex.toLowerCase() as Hex) : undefined
}
