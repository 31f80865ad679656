// Errors that nodes and providers are known to send. Numbers and hashes in them are examples.
import { expect, test } from 'vitest'
import { classify } from '../../src/upstream/classify.ts'
import type { FailureKind } from '../../src/upstream/failure.ts'

interface Extra {
  status?: number
  retryAfter?: string
  data?: unknown
  /** What is expected. `limit` is a cap on blocks, which is learned; `fits` holds for this query alone. */
  wait?: number
  limit?: number | 'unstated'
  fits?: number
  means?: string
}

/** With no code, the words are a body that is not JSON. */
type Row = [server: string, code: number | null, words: string, kind: FailureKind, extra?: Extra]

const HASH = `0x${'ab'.repeat(32)}`
const REVERT = { means: 'execution reverted' }
const KNOWN = { means: 'already known' }
const LOW = { means: 'nonce too low' }
const POOR = { means: 'insufficient funds for gas * price + value' }
const OVER_CAP = { means: 'transaction gas limit too high' }
const UNSTATED = { limit: 'unstated' } as const
const SLOW = { status: 429, wait: 1000 }
const WOULD_WORK = 'this block range should work: [0x100, 0x2f3]'

// biome-ignore format: one row a line
const CATALOGUE: Row[] = [
  ['Geth', -32000, 'header not found', 'behind'],
  ['Geth', -32000, 'header for hash not found', 'behind'],
  ['Geth', -32000, 'unknown block', 'behind'],
  ['Geth', -32000, 'finalized block not found', 'behind'],
  ['Geth', -32000, 'safe block not found', 'behind'],
  ['Geth', -32000, 'transaction indexing is in progress', 'behind'],
  ['Geth', -32602, 'block range extends beyond current head block', 'behind'],
  ['Geth', -32602, 'invalid block range params', 'behind'],
  ['Geth', -32000, 'request beyond head block: requested 12, head 10', 'behind'],
  ['Geth', 4444, 'pruned history unavailable', 'pruned'],
  ['Geth', -32000, `missing trie node ${HASH} (path )`, 'pruned'],
  ['Geth', -32000, `historical state ${HASH} is not available`, 'pruned'],
  ['Geth', -32000, `state ${HASH} is not available`, 'pruned'],
  ['Geth', -32000, 'required historical state unavailable (reexec=128)', 'pruned'],
  ['Geth', -32602, 'exceed maximum block range 5000', 'tooBig', { limit: 5000 }],
  ['Geth', -32000, 'exceed max addresses or topics per search position', 'tooBig'],
  ['Geth', -32601, 'the method eth_getProof does not exist/is not available', 'unsupported'],
  ['Geth', -32002, 'request timed out', 'error'],
  ['Geth', -32000, 'execution aborted (timeout = 5s)', 'error'],
  ['Geth', 3, 'execution reverted', 'judged', REVERT],
  ['Geth', 3, 'execution reverted: not the owner', 'judged', { ...REVERT, data: '0x08c379a0' }],
  ['Geth', -32000, 'out of gas', 'judged', { means: 'out of gas' }],
  ['Geth', -32000, 'nonce too low', 'judged', LOW],
  ['Geth', -32000, 'insufficient funds for gas * price + value: balance 0', 'judged', POOR],
  ['Geth', -32000, 'already known', 'judged', KNOWN],
  ['Geth', -32000, 'transaction underpriced', 'judged', { means: 'transaction underpriced' }],
  ['Geth', -32000, 'replacement transaction underpriced', 'judged', { means: 'replacement transaction underpriced' }],
  ['Erigon', -32602, 'query block range exceeds server limit, narrow your filter: 1000', 'tooBig', { limit: 1000 }],
  ['Erigon', -32602, 'query returns too many logs, narrow your filter: 20000', 'tooBig'],
  ['Erigon', -32000, `block not found: ${HASH}`, 'behind'],
  ['Erigon', -32000, 'old data not available due to pruning', 'pruned'],
  ['Erigon', -32005, 'server overloaded, retry later', 'error'],
  ['Nethermind', -32005, 'Too many logs requested. Max logs per response is 20000.', 'tooBig'],
  ['Nethermind', -39001, '', 'behind'],
  ['Nethermind', -32000, 'not found', 'behind'],
  ['Nethermind', 4444, '', 'pruned'],
  ['Nethermind', -32002, 'No state available for block 12', 'pruned'],
  ['Nethermind', -32016, 'timeout', 'error'],
  ['Nethermind', -32017, 'timeout', 'error'],
  ['Nethermind', null, '', 'error', { status: 503 }],
  ['Besu', -32005, 'Requested range exceeds maximum RPC range limit', 'tooBig', UNSTATED],
  ['Besu', -32601, 'Method not found', 'unsupported'],
  ['Besu', -32604, 'Method not enabled', 'unsupported'],
  ['Besu', -32603, 'Timeout expired', 'error', { status: 408 }],
  ['Besu', -39001, 'Unknown block', 'behind'],
  ['Besu', -32000, 'Block not found', 'behind'],
  // For a range above its head. That cannot be told from bad parameters, and both are tried again.
  ['Besu', -32602, 'Invalid params', 'rejected'],
  ['Besu', 4444, 'Pruned history unavailable', 'pruned'],
  ['Besu', -32000, 'World state unavailable', 'pruned'],
  ['Besu', 3, 'Execution reverted', 'judged', REVERT],
  ['Besu', -32000, 'Known transaction', 'judged', KNOWN],
  ['Besu', -32001, 'Nonce too low', 'judged', LOW],
  ['Besu', -32004, 'Upfront cost exceeds account balance', 'judged', POOR],
  ['Reth', -32602, 'query exceeds max block range 100000', 'tooBig', { limit: 100_000 }],
  ['Reth', -32602, 'query exceeds max results 20000, retry with the range 100-149', 'tooBig', { fits: 50 }],
  ['Reth', -32008, 'Response is too big', 'tooBig'],
  ['Reth', -32001, `block not found: ${HASH}`, 'behind'],
  ['Reth', -32602, 'block range extends beyond current head block: requested 12, head 10', 'behind'],
  ['Reth', 4444, 'pruned history unavailable: requested 1, earliest available 10', 'pruned'],
  ['Reth', -32603, 'state at block #12 is pruned', 'pruned'],
  ['Reth', -32602, 'distance to target block exceeds maximum proof window', 'pruned'],
  ['Reth', 3, 'execution reverted', 'judged', { ...REVERT, data: '0x' }],
  ['Reth', -32003, 'EVM error: InvalidJump', 'judged', { means: 'invalid jump destination' }],
  ['Reth', -32000, 'nonce too low: next nonce 2, tx nonce 1', 'judged', LOW],
  ['Reth', null, 'Too many connections. Please try again later.', 'rateLimited', SLOW],
  ['Anvil', -32602, 'BlockOutOfRangeError: block height is 10 but requested was 12', 'behind'],
  ['Anvil', -32602, 'BlockOutOfRangeError: block height is 12 but requested was 3', 'pruned'],
  ['Anvil', -32001, 'Resource not found', 'behind'],
  ['Anvil', 3, 'execution reverted: not the owner', 'judged', REVERT],
  ['Hardhat', -32000, 'Received invalid block tag 12. Latest block number is 10', 'behind'],
  ['Hardhat', -32602, 'blockHash cannot be found', 'behind'],
  ['Hardhat', -32000, `Unable to find a block containing transaction ${HASH}`, 'behind'],
  ['Hardhat', -32004, 'Method eth_getProof is not supported', 'unsupported'],
  ['Hardhat', -32603, "VM Exception while processing transaction: reverted with reason string 'no'", 'judged', REVERT],
  ['Hardhat', -32603, 'Transaction reverted without a reason', 'judged', REVERT],
  ['Hardhat', -32000, 'Nonce too low. Expected nonce to be 2 but got 1.', 'judged', LOW],
  ['Hardhat', -32000, `Known transaction: ${HASH}`, 'judged', KNOWN],
  ['Alchemy', 429, 'Your app has exceeded its compute units per second capacity.', 'rateLimited', SLOW],
  ['Alchemy', 429, 'Your app has exceeded its compute units per second capacity.', 'rateLimited', { status: 429, retryAfter: '3', wait: 3000 }],
  ['Alchemy', -32600, 'Must be authenticated!', 'denied', { status: 401 }],
  ['Alchemy', -32600, 'Invalid access key', 'denied', { status: 401 }],
  ['Alchemy', -32600, 'Monthly capacity limit exceeded.', 'denied', { status: 403 }],
  ['Alchemy', -32600, 'App is inactive.', 'denied', { status: 403 }],
  ['Alchemy', -32600, 'Origin not on whitelist.', 'denied', { status: 403 }],
  ['Alchemy', -32600, 'Unsupported method: eth_getProof.', 'unsupported', { status: 400 }],
  ['Alchemy', -32601, 'Unsupported method: eth_getProof.', 'unsupported', { status: 400 }],
  ['Alchemy', 3, 'Unknown block', 'behind'],
  ['Alchemy', -32000, 'Block 12 not processed yet. Please try again.', 'behind', { status: 500 }],
  ['Alchemy', -32000, 'Unable to complete request at this time.', 'error', { status: 500 }],
  ['Alchemy', -32000, 'Unable to complete request at this time.', 'error', { status: 503 }],
  ['Alchemy', -32602, `Log response size exceeded. ${WOULD_WORK}`, 'tooBig', { fits: 500 }],
  ['Alchemy', -32600, `You can make requests with up to a 500 block range. ${WOULD_WORK}`, 'tooBig', { limit: 500 }],
  ['Infura', 429, 'Too Many Requests', 'rateLimited', SLOW],
  ['Infura', -32005, 'project ID request rate exceeded', 'rateLimited', { data: { backoff_seconds: 30 }, wait: 30_000 }],
  ['Infura', -32005, 'daily request count exceeded, request rate limited', 'rateLimited', { data: { rate: { backoff_seconds: 24 } }, wait: 24_000 }],
  ['Infura', 402, 'Payment Required', 'denied', { status: 402 }],
  ['Infura', -32005, 'query returned more than 10000 results. Try with this block range [0x10, 0x1f].', 'tooBig', { fits: 16 }],
  ['Infura', -32602, 'range 20001 exceeds limit of 10000', 'tooBig', { limit: 10_000 }],
  ['QuickNode', -32614, 'eth_getLogs is limited to a 10,000 range', 'tooBig', { status: 413, limit: 10_000 }],
  ['QuickNode', null, '', 'rateLimited', SLOW],
  ['QuickNode', -32007, '15/second request limit reached', 'rateLimited', { wait: 1000 }],
  ['QuickNode', -32009, '', 'rateLimited', { wait: 1000 }],
  ['QuickNode', -32012, 'credits limited to 6000/sec', 'rateLimited', { wait: 1000 }],
  ['QuickNode', -32612, '', 'unsupported'],
  ['QuickNode', -32613, '', 'unsupported'],
  ['QuickNode', null, '', 'denied', { status: 401 }],
  ['QuickNode', null, '', 'denied', { status: 403 }],
  ['Ankr', -32600, 'block range is too wide', 'tooBig', UNSTATED],
  ['Ankr', -32062, 'Block range is too large', 'tooBig', UNSTATED],
  ['Ankr', -32090, 'Too many requests, reason: call rate limit exhausted, retry in 10s', 'rateLimited', { status: 429, wait: 10_000 }],
  ['Ankr', -32090, 'Too many requests, reason: call rate limit exhausted, retry in 10m0s', 'rateLimited', { status: 429, wait: 600_000 }],
  ['Ankr', -32000, 'Unauthorized: You must authenticate your request with an API key', 'denied'],
  ['Ankr', -32075, 'Method disabled, reason: restricted by blockchain schema', 'unsupported'],
  ['1RPC', -32602, 'eth_getLogs is limited to 0 - 50 blocks range', 'tooBig', { limit: 50 }],
  ['Tatum', -16412, 'Requested range is over limit of 100', 'tooBig', { limit: 100 }],
  ['Sentio', 8, 'public eth_getLogs is limited to 100 blocks', 'tooBig', { status: 429, limit: 100 }],
  ['Geth', -32000, 'transaction gas limit too high (cap: 16777216, tx: 20000000)', 'judged', OVER_CAP],
  ['Besu', -32005, 'Transaction gas limit cap exceeded', 'judged', OVER_CAP],
  ['Reth', -32000, 'exceeds max transaction gas limit', 'judged', OVER_CAP],
  ['dRPC', -32000, 'ranges over 10000 blocks are not supported on freetier', 'tooBig', { limit: 10_000 }],
  ['dRPC', 30, 'Request timeout on the free tier, please upgrade your tier', 'error'],
  ['dRPC', -32000, 'token is invalid', 'denied'],
  ['Chainstack', -32602, 'Block range limit exceeded.', 'tooBig', UNSTATED],
  ['Chainstack', null, '', 'tooBig', { status: 413 }],
  ['Chainstack', -32005, "You've exceeded the RPS limit", 'rateLimited', { status: 429, data: { try_again_in: '212.5ms' }, wait: 213 }],
  ['Chainstack', -32005, "You've exceeded the RPS limit", 'rateLimited', { status: 429, data: { try_again_in: '92.3µs' }, wait: 1 }],
  ['Chainstack', -32005, "You've reached your monthly quota", 'denied', SLOW],
  ['PublicNode', -32701, 'exceed maximum block range: 50000', 'tooBig', { limit: 50_000 }],
  ['PublicNode', -32602, 'Archive requests require a personal token', 'pruned', { status: 403 }],
  ['Cloudflare', -32000, 'Max range: 800', 'tooBig', { limit: 800 }],
  ['Cloudflare', -32046, 'Cannot fulfill request', 'error'],
  ['Cloudflare', null, 'error code: 1015', 'rateLimited', { wait: 1000 }],
  ['another', 429, 'rate limited, try again in 4ms', 'rateLimited', { wait: 4 }],
  ['another', 429, 'rate limited, retry in 24h', 'rateLimited', { wait: 600_000 }],
  ['another', -32000, 'block range too large', 'tooBig', UNSTATED],
  ['another', -32000, 'backend response too large', 'tooBig'],
  ['another', -32000, 'logs matched by query exceeds limit of 10000', 'tooBig'],
  ['another', -32000, 'requested too many blocks from 100 to 9000, maximum is set to 2048', 'tooBig', { limit: 2048 }],
  ['another', -32000, 'Maximum allowed number of requested blocks is 1000', 'tooBig', { limit: 1000 }],
  ['another', -32000, 'please limit the query to at most 2000 blocks', 'tooBig', { limit: 2000 }],
  ['another', -32000, 'response size should not greater than 10000000 bytes', 'tooBig'],
  ['another', -32000, 'exceeded max allowed', 'tooBig'],
  ['another', -32000, 'cannot query unfinalized data', 'behind'],
  ['another', -32000, 'requested to block 12 after last accepted block 10', 'behind'],
  ['another', -32000, 'height must be less than or equal to the current height', 'behind'],
  ['another', -32000, 'could not find block', 'behind'],
  ['another', -32000, 'block is greater than latest', 'behind'],
  ['another', -32000, 'known transaction', 'judged', KNOWN],
  ['another', -32000, 'already imported', 'judged', KNOWN],
  ['another', -32000, 'already in mempool', 'judged', KNOWN],
  ['another', -32000, 'transaction already exists', 'judged', KNOWN],
  ['the spec', 1, 'Nonce too low', 'judged', LOW],
  ['the spec', 2, 'Nonce too high', 'judged', { means: 'nonce too high' }],
  ['the spec', 4, 'Invalid opcode', 'judged', { means: 'invalid opcode' }],
  ['the spec', 800, 'Intrinsic gas too low', 'judged', { means: 'intrinsic gas too low' }],
  ['the spec', 1000, 'Already known', 'judged', KNOWN],
  // Batches.
  ['Geth', -32600, 'batch too large', 'tooBig'],
  ['Geth', -32003, 'response too large', 'tooBig'],
  ['Erigon', -32000, 'batch limit 100 exceeded', 'tooBig'],
  ['Erigon', -32600, 'batch limit 100 exceeded', 'tooBig'],
  ['Nethermind', -32005, 'Batch size limit exceeded', 'tooBig'],
  ['Nethermind', -32005, 'MaxBatchResponseBodySize exceeded', 'tooBig'],
  ['Besu', -32005, 'Number of requests exceeds max batch size', 'tooBig'],
  ['Reth', -32007, 'Request is too big', 'tooBig', { status: 413 }],
  ['Reth', -32007, 'Request is too big', 'tooBig'],
  ['Reth', -32010, 'The batch request was too large', 'tooBig'],
  ['Reth', -32011, 'The batch response was too large', 'tooBig'],
  ['Alchemy', 429, 'Your app has exceeded its compute units per second capacity.', 'rateLimited', { wait: 1000 }],
  ['Infura', -32005, 'Too Many Requests', 'rateLimited', { wait: 1000 }],
  ['dRPC', 31, 'Batch of more than 3 requests are not allowed on free tier', 'tooBig', { status: 500 }],
  ['a gateway', -32600, 'Too many ["eth_getLogs"] methods in the batch', 'tooBig'],
]

const ALL_WORDS = [...new Set(CATALOGUE.map(([, , words]) => words))]

test.for(CATALOGUE)('from %s, code %s with "%s" is sorted as %s', ([, code, message, kind, extra = {}]) => {
  const { status = 200, retryAfter, data, wait, limit, fits, means } = extra
  const failure = classify({ status, retryAfter, error: code === null ? message : { code, message, data } })
  const { waitMs, isRangeLimit = false, maxRange, executionError } = failure.details
  expect({ kind: failure.kind, waitMs, isRangeLimit, maxRange, means: executionError?.message }).toEqual({
    kind,
    waitMs: wait,
    isRangeLimit: limit !== undefined,
    maxRange: limit === 'unstated' ? undefined : (limit ?? fits),
    means,
  })
})

test('a revert stays a revert, whichever error its reason imitates', () => {
  const fooled = ALL_WORDS.filter((words) =>
    [3, -32000, -32005].some((code) => {
      const { details } = classify({ status: 200, error: { code, message: `execution reverted: ${words}` } })
      return details.executionError?.message !== 'execution reverted' || details.waitMs
    }),
  )
  expect(fooled).toEqual([])
})

test.for<[string, number, (echo: string) => unknown]>([
  ['an error about parameters', 200, (echo) => ({ code: -32602, message: `invalid argument 0: ${echo}` })],
  ['a server error', 200, (echo) => ({ code: -32000, message: echo, data: { try_again_in: '5m' } })],
  ["an error's data", 200, (echo) => ({ code: -32603, message: 'Internal error', data: echo })],
  ['a revert under status 500', 500, (echo) => ({ code: 3, message: `execution reverted: ${echo}` })],
  ['a body that is not JSON', 400, (echo) => `cannot parse "${echo}"`],
  ['an error that is only text', 200, (echo) => `unknown tracer ${echo}`],
])("a client's words echoed in %s never pause the upstream", ([, status, errorWith]) => {
  expect(ALL_WORDS.filter((words) => classify({ status, error: errorWith(words) }).details.waitMs)).toEqual([])
})
