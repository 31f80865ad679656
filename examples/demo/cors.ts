import type { IncomingMessage, ServerResponse } from 'node:http'

/** Lets any page call the server, as public providers do. True if the request was a preflight, and has been answered. */
export function answersPreflight({ method, headers }: IncomingMessage, response: ServerResponse): boolean {
  if (headers.origin) response.setHeader('access-control-allow-origin', '*')
  if (method !== 'OPTIONS') return false
  response.writeHead(204, { 'access-control-allow-headers': 'content-type', 'access-control-max-age': '600' }).end()
  return true
}
