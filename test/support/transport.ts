import { serverNetwork } from '../../src/node/network/server-network.ts'
import { transportsOn } from '../../src/upstream/transports/open-transport.ts'

export function openTransport(url: string, maxReplySize: number, { timeout = 0, network = serverNetwork } = {}) {
  return transportsOn(network).openTransport({ url, headers: {} }, { maxReplySize, timeout })
}
