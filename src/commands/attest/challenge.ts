import type { SignedClaim } from '../../attest/check-answer.ts'
import { NoClaim } from '../../attest/read-entries.ts'
import { type Challenge, findConflict, refute } from '../../attest/refute.ts'
import { NotSent, sendChallenge } from '../../attest/send-challenge.ts'
import { dataFromChain } from '../../attest/verified-data.ts'
import type { Config } from '../../config/config.ts'
import type { NodeClient } from '../../node/host.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { type Hex, ZERO_ADDRESS } from '../../runtime/bytes.ts'
import { withDeadline } from '../../runtime/request.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from '../command-result.ts'
import { openChainAlone } from '../one-chain.ts'
import { printable } from '../terminal/text.ts'
import { dataFromEvidence } from './evidence-data.ts'
import { type Expected, readSavedAnswers, type SavedFile } from './saved-answers.ts'

export interface ChallengeOptions extends Expected {
  /** Called only if a chain is needed. Evidence often holds all that a challenge does. */
  readonly loadConfig: () => Config
  /** The challenger's. Without it the calldata is printed. */
  readonly key: Hex | undefined
  readonly json: boolean
}

/** In bytes. With a long filter, a receipt of this size nears the cap on a transaction's gas. */
const LARGE_CHALLENGE = 40_000

type OpenChain = (chainId: number) => Promise<NodeClient>

export async function challengeAnswers(
  paths: readonly string[],
  options: ChallengeOptions,
  signal: AbortSignal,
): Promise<CommandResult> {
  const files = await Promise.all(paths.map((path) => readSavedAnswers(path, options)))
  const opened = new Map<number, Promise<NodeClient>>()
  const open: OpenChain = (chainId) => {
    if (!opened.has(chainId)) opened.set(chainId, openById(options.loadConfig(), chainId, signal))
    return opened.get(chainId) as Promise<NodeClient>
  }
  try {
    const challenge = await findChallenge(files, open, signal)
    if (!challenge) return { text: options.json ? '{ "lie": null }' : 'All that is signed is true.', code: EXIT_OK }
    return await deliver(challenge, options, open, signal)
  } finally {
    await Promise.allSettled([...opened.values()].map(async (chain) => (await chain).close()))
  }
}

/** Undefined only if every answer was checked, and is true. */
async function findChallenge(
  files: readonly SavedFile[],
  open: OpenChain,
  signal: AbortSignal,
): Promise<Challenge | undefined> {
  const claimsIn = ({ answers }: SavedFile): SignedClaim[] =>
    answers.flatMap((answer) => (answer instanceof NoClaim ? [] : answer))
  const conflict = findConflict(files.flatMap(claimsIn))
  if (conflict && !lacksBond(conflict.signed)) return conflict
  let problem = files.flatMap(({ answers }) => answers).find((answer) => answer instanceof NoClaim)?.message
  for (const file of files) {
    for (const signed of claimsIn(file)) {
      const live = dataFromChain(signed.block, () => open(signed.block.chainId), signal)
      try {
        const challenge = await refute(signed, file.evidence ? dataFromEvidence(file.evidence, signed, live) : live)
        const obstacle = challenge && obstacleTo(challenge)
        if (challenge && !obstacle) return challenge
        if (challenge) problem = `it is false (${challenge.lie}), but ${obstacle}`
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        problem ??= error.message
      }
    }
  }
  if (problem) throw new CouldNotRun(printable(`The answer cannot be challenged: ${problem}.`))
  return undefined
}

function obstacleTo({ signed }: Challenge): string | undefined {
  const { claim, contract, block } = signed
  if (claim.type === 'Final' && contract.chainId !== block.chainId)
    return 'the contract is on another chain; add a file in which the signer calls the real block final'
  return lacksBond(signed)
}

function lacksBond({ expiry, contract }: SignedClaim): string | undefined {
  if (1000 * expiry < Date.now()) return 'it has expired'
  return contract.address === ZERO_ADDRESS ? 'it names no contract' : undefined
}

async function deliver(
  challenge: Challenge,
  { key, json }: ChallengeOptions,
  open: OpenChain,
  signal: AbortSignal,
): Promise<CommandResult> {
  const { signed, lie, data } = challenge
  const { chainId, address: to } = signed.contract
  const found = `${signed.signer} signed a false answer: ${lie}.`
  const report = { lie, signer: signed.signer, chainId, to }
  if (!key) {
    const warning =
      data.length > 2 * LARGE_CHALLENGE
        ? ' The proof is so large that it may need more gas than a transaction has.'
        : ''
    const text = `${found}${warning}\nTo slash it, add --send, or send this data to ${to} on chain ${chainId}:\n${data}`
    return { text: json ? JSON.stringify({ ...report, data }, undefined, 2) : text, code: EXIT_FINDING }
  }
  const { hash, receipt } = await sendChallenge(await open(chainId), challenge, key, signal).catch((error: unknown) => {
    if (!(error instanceof NotSent)) throw error
    throw new CouldNotRun(printable(`${found} The challenge was not sent: ${error.message}.`))
  })
  const [isSlashed, gasUsed] = [receipt?.status === '0x1', receipt && Number(receipt.gasUsed)]
  const outcome = isSlashed ? `slashed its bond, for ${gasUsed} gas` : receipt ? 'reverted' : 'is not in a block yet'
  const text = json
    ? JSON.stringify({ ...report, transaction: hash, slashed: isSlashed, gasUsed }, undefined, 2)
    : `${found}\nTransaction ${hash} ${outcome}.`
  return { text, code: isSlashed ? EXIT_FINDING : EXIT_ERROR }
}

/** A chain that is configured without its id has to be asked for it. */
async function openById(config: Config, chainId: number, signal: AbortSignal): Promise<NodeClient> {
  const named = config.chains.filter((each) => each.chainId === chainId)
  for (const each of named.length > 0 ? named : config.chains.filter((each) => each.chainId === undefined)) {
    const chain = openChainAlone(config, each)
    await chain.start()
    const agreed = await withDeadline(each.timeout, (request) => chain.consensus.head.chainId(request), signal)
    if (agreed === chainId) return chain
    await chain.close()
  }
  throw new CouldNotRun(`chain ${chainId} is needed, and is not configured`)
}
