import type { Hex } from '../runtime/bytes.ts'
import type { TraceStep } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { Topic } from './health.ts'
import type { Transcript } from './send.ts'

export type BlockName = number | Hex | 'latest' | 'safe' | 'finalized'

/** What a reply was about. */
export interface QuerySubject {
  readonly topic: Topic
  readonly header?: TrustedHeader | undefined
  /** Set where it is about a range, or about any block up to the one named. */
  readonly oldestBlock?: number | undefined
  /** What was asked of whom, by the upstream's name. Filled in only while evidence is kept. */
  transcripts?: Map<string, Transcript>
  /** These two come from the client's request that it serves: its id, and this query's part of its trace. */
  requestId?: string | undefined
  steps?: TraceStep[]
}
