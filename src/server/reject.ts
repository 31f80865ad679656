import type { FastifyReply } from 'fastify'
import { INVALID_REQUEST, RpcError, refusalError } from '../rpc/errors.ts'
import { errorReply } from './answer-call.ts'
import { sendJson } from './send-json.ts'

export const OVERLOADED: RpcError = refusalError('too many requests are under way', 'overloaded')

/** For a request that is turned away before its calls are read. */
export function reject(reply: FastifyReply, status: number, why: string | RpcError): void {
  sendJson(reply, status, errorReply('null', typeof why === 'string' ? new RpcError(INVALID_REQUEST, why) : why).json)
}
