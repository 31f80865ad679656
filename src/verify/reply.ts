import { parseJson } from '../runtime/json.ts'
import { Claimed, isRecord } from './claims.ts'
import { Malformed } from './errors.ts'

/** A large reply as it came, so that the job which verifies it can parse it too. */
export interface UnparsedReply {
  /** The whole JSON-RPC message, in memory of its own. */
  readonly bytes: Uint8Array
  readonly maxReplySize: number
  /** Aborts when the reply is no longer wanted. */
  readonly signal?: AbortSignal | undefined
}

export type Reply = Claimed | UnparsedReply

/** Parsing and verifying one of this size takes half a millisecond. */
export const LARGE_REPLY: number = 64 * 1024

/** A `vmTrace` nests three levels for each of the EVM's 1,024 calls. Real replies spend over 16 bytes on a value. */
const REPLY_DEPTH = 3100
const BYTES_PER_VALUE = 16

/** Undefined for what is not JSON, or is too complex to be an honest reply. */
export function parseReply(text: string, maxReplySize: number = Number.POSITIVE_INFINITY): unknown {
  try {
    return parseJson(text, { depth: REPLY_DEPTH, values: maxReplySize / BYTES_PER_VALUE })
  } catch {
    return undefined
  }
}

/** Its `result`. No node words an error at such length, so anything else is malformed. */
export function claimIn(reply: Reply): Claimed {
  if (reply instanceof Claimed) return reply
  const message = parseReply(new TextDecoder().decode(reply.bytes), reply.maxReplySize)
  if (!isRecord(message) || !('result' in message) || message.error) throw new Malformed('a JSON-RPC result')
  return new Claimed(message.result, message.attestation)
}
