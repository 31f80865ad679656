import type { OutgoingHttpHeaders } from 'node:http'
import type { FastifyReply } from 'fastify'
import { INVALID_REQUEST, RpcError, refusalError } from '../rpc/errors.ts'
import { byteLengthOf, type JsonChunks, takeChunks } from './json-chunks.ts'
import { errorReply } from './json-rpc.ts'

export const ASSURANCE_HEADER = 'x-verirpc-assurance'
export const EXPOSED_HEADERS: string = `${ASSURANCE_HEADER}, retry-after`
export const OVERLOADED: RpcError = refusalError('too many requests are under way', 'overloaded')

/** Writes to the raw response: Fastify would want the chunks copied into one buffer. */
export function sendJson(reply: FastifyReply, status: number, json: JsonChunks, more?: OutgoingHttpHeaders): void {
  const { raw } = reply.hijack()
  const headers = { 'content-type': 'application/json; charset=utf-8', 'content-length': byteLengthOf(json) }
  raw.writeHead(status, Object.assign(headers, reply.getHeaders(), more))
  const parts = takeChunks(json)
  const last = parts.pop()
  for (const part of parts) raw.write(part)
  raw.end(last)
}

/** Sends a JSON-RPC error for a request that is rejected before its calls are read. */
export function reject(reply: FastifyReply, status: number, why: string | RpcError): void {
  sendJson(reply, status, errorReply('null', typeof why === 'string' ? new RpcError(INVALID_REQUEST, why) : why).json)
}
