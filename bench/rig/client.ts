import assert from 'node:assert/strict'
import { Pool } from 'undici'

export type Request = readonly [method: string, ...params: unknown[]]

export function hex(number: number): string {
  return `0x${number.toString(16)}`
}

export function bodyOf([method, ...params]: Request): string {
  return JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })
}

/** Kept-alive connections to one server. Replies are read whole, and parsed only when asked for. */
export class Client {
  readonly #pool: Pool
  readonly #path: string

  constructor(url: string, path = '/') {
    this.#path = path
    this.#pool = new Pool(url, { headersTimeout: 0 })
  }

  async post(body: string): Promise<{ status: number; bytes: Buffer; assurance: unknown }> {
    const reply = await this.#pool.request({
      path: this.#path,
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    })
    return {
      status: reply.statusCode,
      bytes: Buffer.from(await reply.body.arrayBuffer()),
      assurance: reply.headers['x-verirpc-assurance'],
    }
  }

  /** The reply's bytes. Throws unless it is a result, and not null. */
  async call(...request: Request): Promise<Buffer> {
    const { bytes } = await this.post(bodyOf(request))
    const opening = bytes.toString('latin1', 0, 400)
    assert.match(opening, /^\{"jsonrpc":"2.0","id":1,"result":[^n]/, opening)
    return bytes
  }

  close(): Promise<void> {
    return this.#pool.destroy()
  }
}
