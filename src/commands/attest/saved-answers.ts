// The signed answers in a file: a reply as it came, a batch of them, or an evidence file.
import { checkAnswer, type SavedAnswer, type SignedClaim } from '../../attest/check-answer.ts'
import { NoClaim, withExactKeys } from '../../attest/read-entries.ts'
import { asEvidence, type Evidence, NotEvidence, NotShown, readJsonFile } from '../../evidence/format.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { isRecord } from '../../verify/claims.ts'
import { CouldNotRun } from '../command-result.ts'
import { printable } from '../terminal/text.ts'

/** Whose signatures count. Anyone can sign with a key of their own, or for a contract of their own. */
export interface Expected {
  readonly signer?: Hex | undefined
  readonly contract?: Hex | undefined
  /** The chain that the answers are about, and that of the contract, which is the same unless it is given. */
  readonly chainId?: number | undefined
  readonly contractChainId?: number | undefined
}

export interface SavedFile {
  /** For each answer, its claims or why it has none. */
  readonly answers: readonly (SignedClaim[] | NoClaim)[]
  readonly evidence: Evidence | undefined
}

/** Throws `NoClaim` for a reply that is no answer. */
type ReadAnswer = () => SavedAnswer

export async function readSavedAnswers(path: string, expected: Expected): Promise<SavedFile> {
  try {
    const json = await readJsonFile(path)
    const evidence = isRecord(json) && 'format' in json ? asEvidence(json) : undefined
    const saved = evidence ? answersInEvidence(evidence) : repliesIn(json)
    return { evidence, answers: saved.map((answer) => claimsOf(answer, expected)) }
  } catch (error) {
    if (!(error instanceof NotEvidence || error instanceof NotShown)) throw error
    throw new CouldNotRun(printable(`${path}: ${error.message}`))
  }
}

function repliesIn(json: unknown): ReadAnswer[] {
  const replies = [json].flat()
  const isReply = (reply: unknown): boolean => isRecord(reply) && ('result' in reply || 'error' in reply)
  if (replies.length === 0 || !replies.every(isReply))
    throw new NotEvidence('it is neither a JSON-RPC reply nor evidence')
  return replies.map((reply) => (): SavedAnswer => {
    const { result, error, attestation } = withExactKeys(reply, 'the reply')
    if (error) throw new NoClaim('it is an error')
    return { result, attestation }
  })
}

function answersInEvidence({ calls }: Evidence): ReadAnswer[] {
  const signed = calls.filter(({ attestation }) => attestation)
  return (signed.length > 0 ? signed : calls.slice(0, 1)).map(
    ({ request, reply, attestation }) =>
      (): SavedAnswer => ({
        request,
        result: 'result' in reply ? reply.result : undefined,
        attestation,
      }),
  )
}

function claimsOf(read: ReadAnswer, expected: Expected): SignedClaim[] | NoClaim {
  try {
    const claims = checkAnswer(read())
    const { signer, contract, block } = claims[0] as SignedClaim
    if (signer !== (expected.signer ?? signer)) return new NoClaim(`it is signed by another, ${signer}`)
    if (contract.address !== (expected.contract ?? contract.address))
      return new NoClaim(`it is signed for another contract, ${contract.address}`)
    if (block.chainId !== (expected.chainId ?? block.chainId))
      return new NoClaim(`it is about another chain, ${block.chainId}`)
    if (contract.chainId !== (expected.contractChainId ?? expected.chainId ?? contract.chainId))
      return new NoClaim(`it is signed for a contract on another chain, ${contract.chainId}`)
    return claims
  } catch (error) {
    if (error instanceof NoClaim) return error
    throw error
  }
}
