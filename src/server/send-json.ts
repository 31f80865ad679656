import type { OutgoingHttpHeaders } from 'node:http'
import type { FastifyReply } from 'fastify'
import { byteLengthOf, type JsonChunks, unpacked } from './pieces.ts'

/** Past Fastify, which would want the pieces copied into one. */
export function sendJson(reply: FastifyReply, status: number, json: JsonChunks, more?: OutgoingHttpHeaders): void {
  const { raw } = reply.hijack()
  const headers = { 'content-type': 'application/json; charset=utf-8', 'content-length': byteLengthOf(json) }
  raw.writeHead(status, Object.assign(headers, reply.getHeaders(), more))
  const parts = unpacked(json)
  const last = parts.pop()
  for (const part of parts) raw.write(part)
  raw.end(last)
}
