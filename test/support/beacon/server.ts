// The light client routes of a beacon node, for a `BeaconChain`.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { answersPreflight } from '../../../examples/demo/cors.ts'
import { SECRET_KEY } from '../provider.ts'
import type { BeaconChain, Signing } from './chain.ts'

// biome-ignore lint/suspicious/noExplicitAny: tests forge replies in ways that no type should allow
type Json = any

/** The reply to a route and what follows it in the URL, or undefined for a 404. It needs no socket. */
export function beaconReply(chain: BeaconChain, route: string, rest: string, signing?: Signing): Json {
  if (route === 'optimistic_update') return chain.optimisticUpdate(undefined, signing)
  if (route === 'finality_update') return chain.finalityUpdate(undefined, signing)
  if (route === 'bootstrap') {
    const block = chain.blocks.find(({ root }) => rest.startsWith(`/${root}`))
    return block && chain.bootstrap(block)
  }
  const query = new URLSearchParams(rest)
  const periods = Array.from(
    { length: Number(query.get('count')) },
    (_, index) => Number(query.get('start_period')) + index,
  )
  return periods.flatMap((period) => chain.bestIn(period) ?? []).map((block) => chain.update(block, signing))
}

export class FakeBeacon {
  chain: BeaconChain
  signing: Signing = {}
  /** Answers every request with this status, or leaves it open. */
  failure: number | 'hang' | undefined
  /** Edits a reply in place, or returns another. */
  alter: (reply: Json, route: string) => unknown = () => undefined
  /** The path and query of each request. */
  readonly asked: string[] = []
  readonly #server = createServer((request, response) => {
    if (answersPreflight(request, response)) return
    const { url = '' } = request
    this.asked.push(url)
    if (this.failure === 'hang') return
    const [, route = '', rest = ''] =
      new RegExp(`^/${SECRET_KEY}/eth/v1/beacon/light_client/(\\w+)(.*)`).exec(url) ?? []
    const honest = route && !this.failure ? beaconReply(this.chain, route, rest, this.signing) : undefined
    const status = this.failure ?? (honest ? 200 : 404)
    const reply = honest ? (this.alter(honest, route) ?? honest) : { code: status, message: `nothing at ${this.url}` }
    response.writeHead(status, { 'content-type': 'application/json', ...(status === 429 && { 'retry-after': '60' }) })
    response.end(JSON.stringify(reply))
  })

  private constructor(chain: BeaconChain) {
    this.chain = chain
  }

  static async start(chain: BeaconChain): Promise<FakeBeacon> {
    const beacon = new FakeBeacon(chain)
    await once(beacon.#server.listen(0, '127.0.0.1'), 'listening')
    return beacon
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/${SECRET_KEY}`
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve))
    this.#server.closeAllConnections()
    await closed
  }
}
