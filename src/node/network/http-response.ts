import type { IncomingHttpHeaders } from 'node:http'
import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import type { HttpResponse } from '../../upstream/transports/network.ts'

/** A browser sets these two by itself. */
export const DEFAULT_HEADERS = { 'user-agent': 'verirpc', 'accept-encoding': 'gzip' } as const

export function responseOf(status: number, headers: IncomingHttpHeaders, body: Readable): HttpResponse {
  const isGzip = String(headers['content-encoding']).toLowerCase() === 'gzip'
  const retryAfter = headers['retry-after']?.toString()
  return { status, retryAfter, body: isGzip ? pipeline(body, createGunzip(), () => {}) : body }
}
