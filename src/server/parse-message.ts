import { INVALID_REQUEST, PARSE_ERROR, RpcError } from '../rpc/errors.ts'
import { JsonTooComplex, parseJson } from '../runtime/json.ts'
import { isRecord } from '../verify/claims.ts'
import { MAX_BATCH_LENGTH, MAX_DEPTH, MAX_VALUES } from './limits.ts'

export interface ClientCall {
  /** As JSON text. A notification has none. */
  readonly id: string | undefined
  /** Absent where the item is not a JSON-RPC call. */
  readonly method: string | undefined
  readonly params: unknown
}

export interface ClientMessage {
  readonly calls: readonly ClientCall[]
  readonly isBatch: boolean
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** Splits a JSON-RPC message into calls. Throws the `RpcError` to reply with if the whole message is invalid. */
export function parseMessage(text: string): ClientMessage {
  const message = parse(text)
  const isBatch = Array.isArray(message)
  const items: unknown[] = isBatch ? message : [message]
  if (items.length === 0) throw new RpcError(INVALID_REQUEST, 'empty batch')
  if (items.length > MAX_BATCH_LENGTH) {
    throw new RpcError(INVALID_REQUEST, `batch too large: the limit is ${MAX_BATCH_LENGTH} calls`)
  }
  // JavaScript rounds a 64-bit id, and its client would not recognise the reply. Such ids are read again as text.
  const isRounded = (item: unknown): boolean =>
    isRecord(item) && typeof item.id === 'number' && !Number.isSafeInteger(item.id)
  const verbatim = items.some(isRounded) ? [JSON.parse(text.replace(STRING_OR_NUMBER, quoteNumber))].flat() : []
  const calls = items.map((item, index) => readCall(item, isRounded(item) ? verbatim[index].id : undefined))
  return { calls, isBatch }
}

function parse(text: string): unknown {
  try {
    return parseJson(text, { depth: MAX_DEPTH, values: MAX_VALUES })
  } catch (error) {
    if (error instanceof JsonTooComplex) throw new RpcError(INVALID_REQUEST, `invalid request: ${error.message}`)
    throw new RpcError(PARSE_ERROR, 'parse error')
  }
}

function quoteNumber(token: string): string {
  return token.startsWith('"') ? token : `"${token}"`
}

function readCall(item: unknown, verbatimId: string | undefined): ClientCall {
  const { jsonrpc, id, method, params } = isRecord(item) ? item : ({} as Record<string, unknown>)
  const hasValidId = id === null || typeof id !== 'object'
  const idText = hasValidId ? (verbatimId ?? JSON.stringify(id)) : undefined
  if (jsonrpc === '2.0' && hasValidId && typeof method === 'string' && method !== '')
    return { id: idText, method, params }
  return { id: idText ?? 'null', method: undefined, params: undefined }
}
