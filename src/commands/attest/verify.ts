import type { SignedClaim } from '../../attest/check-answer.ts'
import { type Claim, STATE_FIELDS } from '../../attest/claims.ts'
import { NoClaim } from '../../attest/read-entries.ts'
import { ZERO_ADDRESS } from '../../runtime/bytes.ts'
import { type CommandResult, EXIT_FINDING, EXIT_OK } from '../command-result.ts'
import { counted, printable } from '../terminal/text.ts'
import { type Expected, readSavedAnswers } from './saved-answers.ts'

/** A signer chooses the expiry, and could leave no time for a challenge. */
const MIN_TIME_LEFT_MS: number = 24 * 3600 * 1000

const CAVEATS: readonly string[] = [
  'What this cannot show:',
  '- That the answer is true. `verirpc attest challenge` compares it with verified data.',
  '- That the request is yours, and the signer, contract and chains are those that you expect.',
  '- That the block is real. Compare its hash with a source that you trust.',
  "- That a bond stands behind it. Read bonds(signer) on the contract: it must not be withdrawable before the claim's expiry.",
]

export async function verifyAnswers(path: string, expected: Expected): Promise<CommandResult> {
  const { answers } = await readSavedAnswers(path, expected)
  const lines = answers.flatMap((answer, index) => {
    const name = answers.length > 1 ? `Answer ${index + 1}` : 'The answer'
    return answer instanceof NoClaim ? [`${name} fails: ${answer.message}.`, ''] : [...describe(name, answer), '']
  })
  const holds = answers.every((answer) => !(answer instanceof NoClaim) && !answer.some(endsTooSoon))
  const text = (holds ? [...lines, ...CAVEATS] : lines).map(printable).join('\n').trimEnd()
  return { text, code: holds ? EXIT_OK : EXIT_FINDING }
}

function endsTooSoon({ expiry }: SignedClaim): boolean {
  return 1000 * expiry < Date.now() + MIN_TIME_LEFT_MS
}

function describe(name: string, claims: readonly SignedClaim[]): string[] {
  const first = claims[0] as SignedClaim
  const { signer, contract, block, expiry, request } = first
  const line = (label: string, fact: string): string => `  ${label.padEnd(10)}${fact}`
  return [
    `${name} is signed by ${signer}${endsTooSoon(first) ? ', but has expired, or will within a day' : ''}.`,
    '',
    line('Request', `${request.method} ${JSON.stringify(request.params ?? [])}`),
    line('Block', `${block.number} ${block.hash} of chain ${block.chainId}`),
    ...claims.map(({ claim }) => line('Covers', coverageOf(claim))),
    line('Contract', contract.address === ZERO_ADDRESS ? 'none' : `${contract.address} on chain ${contract.chainId}`),
    line('Expiry', new Date(1000 * expiry).toISOString()),
  ]
}

function coverageOf(claim: Claim): string {
  if (claim.type === 'Final') return 'that the block with this number and hash is final'
  if (claim.type === 'State') {
    const fields = new Set(claim.values.map(({ field }) => STATE_FIELDS[field]))
    return `these values of account ${claim.account}: ${[...fields].join(', ')}`
  }
  const count = counted(claim.entries.length, 'transaction')
  return claim.type === 'Logs'
    ? `all matching logs from block ${claim.fromBlock} on, in ${count}; not their logIndex or timestamp`
    : `the place, hash, status, cumulativeGasUsed, logsBloom and logs of ${count}; no other field`
}
