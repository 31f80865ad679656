import type { Attestation, Attester } from '../client.ts'
import type { AttestConfig } from '../config/config.ts'
import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal, outOfTime } from '../quorum/refusal.ts'
import type { Answer } from '../rpc/answer.ts'
import { type Hex, toHex, ZERO_ADDRESS } from '../runtime/bytes.ts'
import { LARGE_JOB, runJob } from '../runtime/jobs.ts'
import { sizeOf } from '../runtime/json.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { type ClaimTerms, digestOf, FINAL } from './claims.ts'
import { digestJob } from './digest-job.ts'
import { VERSION } from './format.ts'
import { BLOCK_METHODS, type Question, READERS } from './read-claim.ts'
import { addressOf, sign } from './signature.ts'

/** In seconds. Half the contract's withdrawal delay. */
const CHALLENGE_PERIOD: number = 7 * 24 * 3600

/** Signs one chain's proven answers. */
export class AnswerSigner implements Attester {
  readonly #config: AttestConfig
  readonly #chain: Pick<NodeClient, 'upstreams' | 'consensus'>
  readonly #address: Hex

  constructor(config: AttestConfig, chain: NodeClient) {
    this.#config = config
    this.#chain = chain
    this.#address = addressOf(config.key)
    chain.log.info({ signer: this.#address, contract: config.contract, final: config.final }, 'signing answers')
  }

  async attest(question: Question, answer: Answer, request: RequestContext): Promise<Attestation> {
    const { assurance, block: header, json } = answer
    if (!READERS.has(question.method)) return { unsigned: 'no proof could refute an answer to this method' }
    if (assurance !== 'proven' || !header?.encoded) return { unsigned: 'only proven answers are signed' }
    const { chainId } = this.#chain.upstreams.rules
    const { key, contract: address = ZERO_ADDRESS, chainId: contractChain = chainId } = this.#config
    const terms: ClaimTerms = {
      contract: { chainId: contractChain, address },
      block: { chainId, number: header.number, hash: header.hash },
      expiry: Math.floor(Date.now() / 1000) + CHALLENGE_PERIOD,
    }
    const isFinal = this.#config.final && (await this.#isFinal(header, request).catch(ignoreRefusal))
    if (!isFinal && BLOCK_METHODS.includes(question.method))
      return { unsigned: 'a block is signed only once it is final, and with attest.final' }
    // Even the shortest takes a millisecond, so each waits its turn and a batch of them holds nobody up.
    const options = { size: LARGE_JOB + sizeOf(json), signal: request.signal }
    const read = await runJob(digestJob, { question, json, terms }, options).catch((error: unknown) =>
      Promise.reject(request.aborted ? outOfTime() : error),
    )
    if ('unsigned' in read) return read
    return {
      version: VERSION,
      signer: this.#address,
      ...terms,
      signature: read.digest && sign(read.digest, key),
      finalSignature: isFinal ? sign(digestOf(FINAL, terms), key) : undefined,
      header: toHex(header.encoded),
      request: question,
    }
  }

  /** An orphan is served by its hash, and may stand at a final height. */
  async #isFinal(header: TrustedHeader, request: RequestContext): Promise<boolean> {
    const { consensus } = this.#chain
    if (!consensus.canonical.isFinal(header.number)) await consensus.awaitFinality(request)
    return consensus.canonical.isFinal(header.number) && (await consensus.isCanonical(header, request))
  }
}
