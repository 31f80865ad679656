import type { Lane } from '../runtime/request.ts'
import type { Call, Transport } from '../upstream/transport.ts'
import { keepAlive } from './keep-alive.ts'

/**
 * A send is answered at the first acceptance, which may be a liar's. So neither the end of a script nor `close` may cut
 * off the transaction on its way to the other upstreams.
 */
export function finishingSends(transport: Transport): Transport {
  const [send, close] = [transport.send.bind(transport), transport.close.bind(transport)]
  let sent: Promise<unknown> = Promise.resolve()
  return Object.assign(transport, {
    send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
      const reply = send(call, lane, signal)
      if (call.method === 'eth_sendRawTransaction') sent = Promise.allSettled([sent, reply]).then(keepAlive())
      return reply
    },
    close: (): Promise<void> => sent.then(close),
  })
}
