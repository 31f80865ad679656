import type { OutgoingHttpHeaders, ServerResponse } from 'node:http'
import type { FastifyReply } from 'fastify'
import { INVALID_REQUEST, RpcError, refusalError } from '../rpc/errors.ts'
import { type JsonChunks, sizeOf } from '../runtime/json.ts'
import { errorReply } from './answer-call.ts'
import { acceptsGzip, GzipEncoder, MIN_GZIP_SIZE } from './gzip.ts'
import { byteLengthOf, type Piece, piecesOf } from './json-chunks.ts'
import { REQUEST_ID_HEADER } from './request-id.ts'
import type { SendAccount } from './send-budget.ts'

export const ASSURANCE_HEADER = 'x-verirpc-assurance'
export const BASIS_HEADER = 'x-verirpc-basis'
export const MODE_HEADER = 'x-verirpc-mode'
export const SIGNATURE_HEADER = 'x-verirpc-signature'
export const EXPOSED_HEADERS: string = `${ASSURANCE_HEADER}, ${BASIS_HEADER}, ${SIGNATURE_HEADER}, ${MODE_HEADER}, ${REQUEST_ID_HEADER}, retry-after`
export const OVERLOADED: RpcError = refusalError('too many requests are under way', 'overloaded')
const CONTENT_TYPE = 'application/json; charset=utf-8'

/** Writes to the raw response, as fast as the client reads: Fastify would want the chunks copied into one buffer. */
export function sendJson(
  reply: FastifyReply,
  account: SendAccount,
  status: number,
  json: JsonChunks,
  more?: OutgoingHttpHeaders,
): Promise<void> | undefined {
  const { raw, request } = reply.hijack()
  const headers: OutgoingHttpHeaders = Object.assign(
    { 'content-type': CONTENT_TYPE, [REQUEST_ID_HEADER]: request.id },
    reply.getHeaders(),
    more,
  )
  const isLarge = sizeOf(json) >= MIN_GZIP_SIZE
  const gzip = isLarge && acceptsGzip(request.headers['accept-encoding']) ? new GzipEncoder() : undefined
  const pieces = piecesOf(json)
  if (isLarge) headers.vary = headers.vary ? `${headers.vary}, Accept-Encoding` : 'Accept-Encoding'
  if (gzip) headers['content-encoding'] = 'gzip'
  else headers['content-length'] = pieces.reduce((sum, piece) => sum + byteLengthOf(piece), 0)
  raw.writeHead(status, headers)
  if (isLarge) return writePieces(raw, account, pieces, gzip)
  raw.end(writeAllButLast(raw, pieces[0] as Piece))
  // The kernel nearly always takes a small reply at once.
  if (raw.writableLength > 0) account.startWrite()
  return undefined
}

/** Sends a JSON-RPC error for a request that is rejected before its calls are read. */
export function reject(reply: FastifyReply, status: number, why: string | RpcError): void {
  const text = errorReply('null', typeof why === 'string' ? new RpcError(INVALID_REQUEST, why) : why).json.join('')
  const headers: OutgoingHttpHeaders = {
    'content-type': CONTENT_TYPE,
    [REQUEST_ID_HEADER]: reply.request.id,
    'content-length': Buffer.byteLength(text),
  }
  reply.hijack().raw.writeHead(status, Object.assign(headers, reply.getHeaders())).end(text)
}

/** Ends the response only once all is written: at shutdown, Node takes an ended response's connection for idle. */
async function writePieces(
  raw: ServerResponse,
  account: SendAccount,
  pieces: Piece[],
  gzip: GzipEncoder | undefined,
): Promise<void> {
  for (let piece = pieces.shift(); piece && !raw.destroyed; piece = pieces.shift()) {
    const encoded = gzip ? await gzip.encode(piece, pieces.length === 0) : piece
    account.startWrite()
    await new Promise((resolve) => raw.write(writeAllButLast(raw, encoded), resolve))
    account.endWrite()
  }
  account.startWrite()
  raw.end()
}

function writeAllButLast(raw: ServerResponse, piece: Piece): Piece[number] {
  for (const part of piece.slice(0, -1)) raw.write(part)
  return piece.at(-1) ?? ''
}
