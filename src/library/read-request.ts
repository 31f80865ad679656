import { INVALID_PARAMS, INVALID_REQUEST, RpcError } from '../rpc/errors.ts'
import { JSON_LIMITS } from '../rpc/params.ts'
import { JsonTooComplex, parseJson } from '../runtime/json.ts'
import { isRecord } from '../verify/claims.ts'
import type { RequestArguments } from './types.ts'

/** Passes the parameters through JSON, so they are what the proxy would get, and the caller cannot change them later. */
export function readRequest(args: unknown): RequestArguments {
  const { method, params = [] } = isRecord(args) ? args : {}
  if (typeof method !== 'string' || method === '')
    throw new RpcError(INVALID_REQUEST, 'invalid request: expected { method, params }')
  try {
    return { method, params: parseJson(JSON.stringify(params), JSON_LIMITS) }
  } catch (error) {
    const cause = error instanceof JsonTooComplex ? error.message : 'not JSON; write a bigint as a hex string'
    throw new RpcError(INVALID_PARAMS, `the parameters are ${cause}`)
  }
}
