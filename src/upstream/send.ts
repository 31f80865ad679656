import { Claimed } from '../verify/claims.ts'
import { isFailure } from './failure.ts'
import type { Priority } from './priority-limiter.ts'
import type { RateLimitedClient } from './rate-limited-client.ts'
import type { Call } from './transport.ts'

/** How a query calls one upstream. Every result is only that upstream's claim. */
export interface Send {
  (method: string, ...params: unknown[]): Promise<Claimed>
  /** For a large result: it is handed to `parse` at once, and only what that returns is kept. */
  large<T>(parse: (reply: Claimed) => T, method: string, ...params: unknown[]): Promise<T>
  /** One call for each list of parameters, batched where the upstream allows. */
  all(method: string, paramLists: readonly (readonly unknown[])[]): Promise<Claimed[]>
}

export interface Exchange {
  readonly request: Call
  readonly reply: { readonly result: unknown } | { readonly error: unknown }
}

/** What one upstream was asked, and replied. A request that is repeated keeps its last reply. */
export type Transcript = Map<string, Exchange>

export function senderFor(client: RateLimitedClient, priority: Priority, signal: AbortSignal): Send {
  const one = async (method: string, ...params: unknown[]): Promise<Claimed> =>
    new Claimed(await client.send({ method, params }, priority, signal))
  const all: Send['all'] = async (method, paramLists) => {
    const calls = paramLists.map((params) => ({ method, params }))
    return (await client.sendAll(calls, priority, signal)).map((result) => new Claimed(result))
  }
  const large: Send['large'] = (parse, method, ...params) =>
    client.sendLarge({ method, params }, priority, signal, (result) => parse(new Claimed(result)))
  return Object.assign(one, { all, large })
}

/** Also writes each reply into `transcript`, for evidence. Of errors, only those of execution count as replies. */
export function recording(send: Send, transcript: Transcript): Send {
  const note = (request: Call, reply: Exchange['reply']): void =>
    void transcript.set(JSON.stringify(request), { request, reply })
  const one = async (method: string, ...params: unknown[]): Promise<Claimed> => {
    const result = await send(method, ...params).catch((failure: unknown) => {
      if (isFailure(failure, 'judged')) note({ method, params }, { error: failure.details.original?.() })
      throw failure
    })
    note({ method, params }, { result: result.unchecked })
    return result
  }
  const all: Send['all'] = async (method, paramLists) => {
    const results = await send.all(method, paramLists)
    for (const [index, params] of paramLists.entries()) note({ method, params }, { result: results[index]?.unchecked })
    return results
  }
  const large: Send['large'] = (parse, method, ...params) => one(method, ...params).then(parse)
  return Object.assign(one, { all, large })
}
