import type { Hex } from '../runtime/bytes.ts'
import { defineJob } from '../runtime/jobs.ts'
import { type JsonChunks, textOf } from '../runtime/json.ts'
import type { Job } from '../runtime/platform.ts'
import { type ClaimTerms, digestOf } from './claims.ts'
import { type Question, readClaim } from './read-claim.ts'
import { NoClaim } from './read-entries.ts'

interface DigestInput {
  readonly question: Question
  readonly json: JsonChunks
  readonly terms: ClaimTerms
}

/** It has no digest if all that it claims is to be final. */
type DigestOutput = { readonly digest: Hex | undefined } | { readonly unsigned: string }

/** What to sign for an answer. It is a job, since a long answer takes as long to read as it took to verify. */
export const digestJob: Job<DigestInput, DigestOutput> = defineJob(
  'claimDigest',
  'finish',
  ({ question, json, terms }: DigestInput): DigestOutput => {
    try {
      const claim = readClaim(question, JSON.parse(json.map(textOf).join('')), terms.block)
      return { digest: claim.type === 'Final' ? undefined : digestOf(claim, terms) }
    } catch (error) {
      if (error instanceof NoClaim) return { unsigned: error.message }
      throw error
    }
  },
)
