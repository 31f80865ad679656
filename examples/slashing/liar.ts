// A dishonest signer. verirpc signs only what it has verified, so the lies are signed here, with its own encoding.
import { fromRlp, type Hex, keccak256, toRlp } from 'viem'
import { type Claim, type ClaimTerms, digestOf, FINAL } from '../../src/attest/claims.ts'
import { type Question, readClaim } from '../../src/attest/read-claim.ts'
import { addressOf, sign } from '../../src/attest/signature.ts'
import '../../src/node/platform.ts'
import { post } from '../demo/rpc.ts'

const EXTRA_DATA = 12

export interface SignedReply<T = unknown> {
  readonly result: T
  readonly attestation: ClaimTerms & {
    readonly signer: Hex
    readonly signature?: Hex | undefined
    readonly finalSignature?: Hex | undefined
    readonly header: Hex
    readonly request: Question
  }
}

export async function askSigned<T>(url: string, method: string, ...params: unknown[]): Promise<SignedReply<T>> {
  const response = await post(`${url}?attest`, JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }))
  return (await response.json()) as SignedReply<T>
}

/** Signs whatever the reply now says. */
export function signAgain<T>(reply: SignedReply<T>, key: Hex): SignedReply<T> {
  const { result, attestation } = reply
  const claim = readClaim(attestation.request, result, attestation.block)
  const signed = (each: Claim): Hex => sign(digestOf(each, attestation), key)
  const signatures = {
    signature: claim.type === 'Final' ? undefined : signed(claim),
    finalSignature: claim.type === 'Final' || attestation.finalSignature ? signed(FINAL) : undefined,
  }
  return { ...reply, attestation: { ...attestation, signer: addressOf(key), ...signatures } }
}

/** The same block with other extra data, and so with another hash. */
export function withSiblingHeader<T>(reply: SignedReply<T>): SignedReply<T> {
  const fields = fromRlp(reply.attestation.header) as Hex[]
  const header = toRlp(fields.with(EXTRA_DATA, '0xbad0'))
  const block = { ...reply.attestation.block, hash: keccak256(header) }
  return {
    ...reply,
    result: { ...reply.result, hash: block.hash },
    attestation: { ...reply.attestation, header, block },
  }
}
