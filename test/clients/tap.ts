import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { post } from '../../examples/demo/rpc.ts'
import type { Json } from '../support/proxy.ts'

/**
 * Passes a client's requests to verirpc unchanged, and records the replies. Each request first waits for `before`, so
 * that a test can make something happen between two steps of the client.
 */
export async function startTap(target: string, before?: (calls: Json[]) => Promise<void>) {
  const exchanges: { calls: Json[]; status: number; replies: Json[] }[] = []
  const server = createServer(async (request, response) => {
    try {
      const body = await text(request)
      const calls = [JSON.parse(body)].flat()
      await before?.(calls)
      const reply = await post(target, body)
      const json = await reply.text()
      exchanges.push({ calls, status: reply.status, replies: [JSON.parse(json)].flat() })
      response.writeHead(reply.status, { 'content-type': 'application/json' }).end(json)
    } catch (error) {
      // Not a status that a client retries, so that the test fails with this error in the client's log.
      response.writeHead(500).end(String(error))
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, exchanges }
}
