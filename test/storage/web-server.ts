import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'

export const MIRROR_KEY = 'mirror-key-77c2'

/** Returns true if it has taken the request over. */
export type Fault = (request: IncomingMessage, response: ServerResponse) => boolean

/** Serves a folder with ranges, to those who give the key as the path, the password and the query. */
export async function startWebServer(dir: string) {
  const state = { fault: undefined as Fault | undefined, requests: [] as string[], bytes: 0 }
  const server = createServer((request, response) => {
    const { pathname, search } = new URL(request.url as string, 'http://mirror')
    state.requests.push(pathname)
    if (state.fault?.(request, response)) return
    const hasKeys =
      search === `?key=${MIRROR_KEY}` && request.headers.authorization === `Basic ${btoa(`a:${MIRROR_KEY}`)}`
    const path = join(dir, pathname.replace(`/${MIRROR_KEY}`, ''))
    if (!hasKeys || !existsSync(path)) return void response.writeHead(hasKeys ? 404 : 401).end()
    const file = readFileSync(path)
    const [, first, last] = /^bytes=(\d*)-(\d+)$/.exec(request.headers.range ?? '') ?? []
    if (!last) return void response.end(file)
    const start = first ? Number(first) : Math.max(0, file.length - Number(last))
    const bytes = file.subarray(start, first ? Number(last) + 1 : undefined)
    state.bytes += bytes.length
    response.writeHead(206, { 'content-range': `bytes ${start}-${start + bytes.length - 1}/${file.length}` }).end(bytes)
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const stop = (): void => {
    server.close()
    server.closeAllConnections()
  }
  onTestFinished(stop)
  const origin = `127.0.0.1:${(server.address() as AddressInfo).port}`
  return Object.assign(state, { origin, url: `http://a:${MIRROR_KEY}@${origin}/${MIRROR_KEY}?key=${MIRROR_KEY}`, stop })
}

export function endless(status: number): Fault {
  return (_, response) => {
    const piece = Buffer.alloc(65_536, '<')
    const pour = (): void => {
      while (response.write(piece));
    }
    response.writeHead(status).on('drain', pour)
    pour()
    return true
  }
}
