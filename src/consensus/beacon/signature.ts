import { bls12_381 } from '@noble/curves/bls12-381.js'
import { defineJob } from '../../runtime/jobs.ts'
import type { Job } from '../../runtime/platform.ts'

export interface SignatureInput {
  readonly message: Uint8Array
  readonly signature: Uint8Array
  /** The sum of all the committee's keys, and the key of each seat that did not sign. */
  readonly aggregateKey: Uint8Array
  readonly absentKeys: readonly Uint8Array[]
}

/** Ethereum's, which is not the library's default. */
const DOMAIN_TAG = 'BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_'

/** Decoding a key is slow and few seats are absent, so the signers' key is found by taking theirs from the sum. */
export const signatureJob: Job<SignatureInput, boolean> = defineJob(
  'syncCommitteeSignature',
  'finish',
  ({ message, signature, aggregateKey, absentKeys }: SignatureInput): boolean => {
    const { G1, longSignatures } = bls12_381
    try {
      const signers = absentKeys.reduce(
        (sum, key) => sum.subtract(G1.Point.fromBytes(key)),
        G1.Point.fromBytes(aggregateKey),
      )
      return !signers.is0() && longSignatures.verify(signature, longSignatures.hash(message, DOMAIN_TAG), signers)
    } catch {
      // Bytes that are no point of the group.
      return false
    }
  },
)
