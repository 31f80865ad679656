// A provider for synthetic chains: `FakeNode` answers calls, and `FakeProvider` puts a real HTTP server before it.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { answersPreflight } from '../../examples/demo/cors.ts'
import { type Call, FakeNode, type NodeOptions, RpcError } from './chain/node.ts'
import type { MadeBlock } from './chain.ts'

export { type Call, FakeNode, type Hook, type Method, type NodeOptions, RpcError } from './chain/node.ts'

/** In every provider's URL, so that a test can check that no output leaks it. */
export const SECRET_KEY = 'secret-key-7f3a9c41'

export interface HttpReply {
  status?: number
  headers?: OutgoingHttpHeaders
  body?: string | Uint8Array
}

/** Returns a reply, `'hang'` to leave the response open, `'reset'` to cut it, or nothing to let the node answer. */
export type HttpHook = (exchange: {
  body: string
  request: IncomingMessage
  response: ServerResponse
}) => HttpVerdict | Promise<HttpVerdict>
type HttpVerdict = HttpReply | 'hang' | 'reset' | undefined

export class FakeProvider {
  readonly node: FakeNode
  onRequest: HttpHook | undefined
  /** HTTP requests so far, those that never reached the node included. */
  requests = 0
  #isDown = false
  readonly #server = createServer((request, response) => {
    if (answersPreflight(request, response)) return
    this.#serve(request, response).catch((error) => {
      response.destroy()
      // A client that hangs up is expected; anything else is a bug in a test's hook, and must be seen.
      if (request.complete) throw error
    })
  })

  private constructor(node: FakeNode) {
    this.node = node
    this.#server.on('connection', (socket) => {
      if (this.#isDown) socket.resetAndDestroy()
    })
  }

  static async start(source: FakeNode | readonly MadeBlock[], options?: NodeOptions): Promise<FakeProvider> {
    const provider = new FakeProvider(source instanceof FakeNode ? source : new FakeNode(source, options))
    await once(provider.#server.listen(0, '127.0.0.1'), 'listening')
    return provider
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v2/${SECRET_KEY}`
  }

  /** Resets every connection until `recover`. The port stays bound, so that a parallel test cannot be given it. */
  goDown(): void {
    this.#isDown = true
    this.#server.closeAllConnections()
  }

  hang(): void {
    this.onRequest = () => 'hang'
  }

  replyWith(reply: HttpReply): void {
    this.onRequest = () => reply
  }

  /** Undoes `goDown`, `hang`, `replyWith` and `onRequest`. Requests that were left hanging stay so. */
  recover(): void {
    this.#isDown = false
    this.onRequest = undefined
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve))
    this.#server.closeAllConnections()
    await closed
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.requests++
    const body = await text(request)
    const reply = (await this.onRequest?.({ body, request, response })) ?? (await this.#answer(request.url, body))
    if (reply === 'reset') response.destroy()
    else if (reply !== 'hang') {
      response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers }).end(reply.body)
    }
  }

  async #answer(path: string | undefined, body: string): Promise<HttpReply> {
    if (path !== `/v2/${SECRET_KEY}`) return { status: 401, body: 'invalid API key' }
    const json = JSON.parse(body)
    const answer = Array.isArray(json)
      ? Promise.all(json.map((call) => this.#answerCall(call)))
      : this.#answerCall(json)
    return { body: JSON.stringify(await answer) }
  }

  async #answerCall({ id, method, params }: Call & { id: unknown }): Promise<object> {
    try {
      return { jsonrpc: '2.0', id, result: await this.node.request(method, params) }
    } catch (error) {
      if (!(error instanceof RpcError)) throw error
      return { jsonrpc: '2.0', id, error: { code: error.code, message: error.message, data: error.data } }
    }
  }
}
