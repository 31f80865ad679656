import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { answersPreflight } from './cors.ts'
import { post } from './rpc.ts'

export interface Call {
  readonly method: string
  readonly params?: readonly unknown[]
}

/** Returns what to send in place of the node's result. It never sees an error or `null`. */
export type Lie = (result: unknown, call: Call) => unknown

export interface RelayOptions {
  readonly delayMs?: number
  readonly lie?: Lie
}

/** An HTTP provider in front of a node, which can be made slow, false or unreachable. */
export class Relay {
  delayMs: number
  lie: Lie | undefined
  #isDown = false
  readonly #nodeUrl: string
  readonly #server: Server = createServer((request, response) => {
    if (!answersPreflight(request, response))
      this.#forward(request, response).catch(() => response.writeHead(502).end())
  })

  private constructor(nodeUrl: string, { delayMs = 0, lie }: RelayOptions) {
    this.#nodeUrl = nodeUrl
    this.delayMs = delayMs
    this.lie = lie
    this.#server.on('connection', (socket) => {
      if (this.#isDown) socket.resetAndDestroy()
    })
  }

  static async start(nodeUrl: string, options: RelayOptions = {}): Promise<Relay> {
    const relay = new Relay(nodeUrl, options)
    await once(relay.#server.listen(0, '127.0.0.1'), 'listening')
    return relay
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`
  }

  /** The port stays bound, so that nothing else can take it before `recover`. */
  goDown(): void {
    this.#isDown = true
    this.#server.closeAllConnections()
  }

  recover(): void {
    this.#isDown = false
  }

  async stop(): Promise<void> {
    const closed = once(this.#server.close(), 'close')
    this.#server.closeAllConnections()
    await closed
  }

  async #forward(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request)
    await sleep(this.delayMs)
    const reply = (await (await post(this.#nodeUrl, body)).json()) as { result?: unknown }
    const calls: Call[] = [JSON.parse(body)].flat()
    for (const [index, each] of [reply].flat().entries()) {
      if (this.lie && each.result) each.result = this.lie(each.result, calls[index] as Call)
    }
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply))
  }
}
