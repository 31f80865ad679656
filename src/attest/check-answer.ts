// Checks a signed answer, with no network.
import { z } from 'zod'
import { fromHex, type Hex, keccakHex } from '../runtime/bytes.ts'
import { isRecord } from '../verify/claims.ts'
import { RlpReader } from '../verify/rlp/reader.ts'
import { type Claim, type ClaimTerms, digestOf, FINAL } from './claims.ts'
import { attestationSchema, VERSION } from './format.ts'
import { type Question, readClaim } from './read-claim.ts'
import { NoClaim } from './read-entries.ts'
import { signerOf } from './signature.ts'

export interface SavedAnswer {
  /** Where it is known what was asked. Otherwise the attestation says. */
  readonly request?: Question | undefined
  readonly result: unknown
  readonly attestation: unknown
}

export interface SignedClaim<C extends Claim = Claim> extends ClaimTerms {
  readonly claim: C
  readonly signer: Hex
  readonly signature: Hex
  readonly request: Question
}

const PLACE_OF_NUMBER = 8

const questionSchema = z.object({ method: z.string(), params: z.unknown().optional() })

/** What the answer's signer has claimed. Throws `NoClaim` unless the signatures cover this very answer. */
export function checkAnswer(saved: SavedAnswer): SignedClaim[] {
  const { version, unsigned } = isRecord(saved.attestation) ? saved.attestation : { unsigned: 'it has no attestation' }
  if (typeof unsigned === 'string') throw new NoClaim(`it is not signed: ${unsigned.slice(0, 200)}`)
  if (typeof version === 'number' && version > VERSION)
    throw new NoClaim(`it is of version ${version}, which needs a newer verirpc`)
  const { data, error } = attestationSchema.safeParse(saved.attestation)
  if (!data) throw new NoClaim(`attestation.${error.issues[0]?.path.join('.')}: ${error.issues[0]?.message}`)

  const { signer, contract, block, expiry, header } = data
  // No header could be found for an invented hash, and so no claim about it refuted.
  if (keccakHex(fromHex(header)) !== block.hash || numberIn(header) !== block.number)
    throw new NoClaim('its header is not that of its block')
  const request = saved.request ?? questionSchema.safeParse(Object(saved.attestation).request).data
  if (!request) throw new NoClaim('its attestation does not say what was asked')
  const signed = (claim: Claim, signature: Hex | undefined): SignedClaim => {
    const terms = { contract, block, expiry }
    if (!signature || signerOf(digestOf(claim, terms), signature) !== signer)
      throw new NoClaim('the signature is not that of its signer on this answer')
    return { ...terms, claim, signer, signature, request }
  }
  const claim = readClaim(request, saved.result, block)
  return [
    ...(claim.type === 'Final' ? [] : [signed(claim, data.signature)]),
    ...(claim.type === 'Final' || data.finalSignature ? [signed(FINAL, data.finalSignature)] : []),
  ]
}

function numberIn(header: Hex): number | undefined {
  try {
    return Number(new RlpReader(fromHex(header)).list((reader) => reader.quantity())[PLACE_OF_NUMBER])
  } catch {
    return undefined
  }
}
