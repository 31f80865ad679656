// Three providers of one long chain, in a process of their own. `rig.ts` starts and steers it.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { answersPreflight } from '../../examples/demo/cors.ts'
import { LongChain } from './long-chain.ts'
import type { Templates } from './templates.ts'

export interface Setup extends Pick<Templates, 'usual' | 'rare'> {
  readonly length: number
}

/** Sets each provider's delay, and is answered with the calls since the last one. */
export interface Order {
  readonly delays: readonly number[]
}

export type Counts = Record<string, number>

interface Call {
  readonly id: number
  readonly method: string
  readonly params: [string, unknown]
}

const [{ usual, rare, length }] = (await once(process, 'message')) as [Setup]
const chain = new LongChain(usual, rare, length)
let delays: readonly number[] = []
let counts: Counts = {}

function answer(method: string, [id, isFull]: [string, unknown]): Buffer | string {
  const part =
    method === 'eth_getBlockReceipts'
      ? 'receipts'
      : method.startsWith('eth_getBlockBy')
        ? isFull
          ? 'block'
          : 'header'
        : undefined
  counts[part ?? method] = (counts[part ?? method] ?? 0) + 1
  if (!part) return method === 'eth_chainId' ? '"0x1"' : `"0x${'01'.padStart(64, '0')}"`
  const number = chain.numberOf(id)
  return number === undefined ? 'null' : chain.reply(part, number)
}

function replyTo({ id, method, params }: Call): (Buffer | string)[] {
  return [`{"jsonrpc":"2.0","id":${id},"result":`, answer(method, params), '}']
}

const urls = await Promise.all(
  [0, 1, 2].map(async (index) => {
    const server = createServer(async (request, response) => {
      if (answersPreflight(request, response)) return
      const message = (await json(request).catch(() => undefined)) as Call | Call[] | undefined
      if (!message) return
      if (delays[index]) await sleep(delays[index])
      const parts = Array.isArray(message)
        ? ['[', ...message.flatMap((call, at) => [at > 0 ? ',' : '', ...replyTo(call)]), ']']
        : replyTo(message)
      response.writeHead(200, {
        'content-type': 'application/json',
        'content-length': parts.reduce((sum, part) => sum + part.length, 0),
      })
      response.cork()
      for (const part of parts) response.write(part)
      response.end()
    })
    server.keepAliveTimeout = 0
    await once(server.listen(0, '127.0.0.1'), 'listening')
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  }),
)
process.on('message', (order: Order) => {
  delays = order.delays
  process.send?.(counts)
  counts = {}
})
process.on('disconnect', () => process.exit())
process.send?.(urls)
