import { once } from 'node:events'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { type ServerOptions, WebSocketServer } from 'ws'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { FakeNode, SECRET_KEY } from '../support/provider.ts'
import { chainOver, eventually, startProxy } from '../support/proxy.ts'
import { openTransport } from '../support/transport.ts'
import { busy, hashOfTip } from '../support/world.ts'

const base = await makeChain({ length: 5, contents: busy })
const longer = await extend(base, 1)
const forged = await extend(base, 1, { salt: 'forged' })

async function startNode(options: ServerOptions = {}) {
  const node = new FakeNode(base)
  Object.assign(node.methods, { eth_subscribe: () => '0x1', eth_unsubscribe: () => true })
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...options })
  server.on('connection', (socket) =>
    socket.on('message', async (text) => {
      const { id, method, params } = JSON.parse(text.toString())
      const reply = await node.request(method, params).then(
        (result) => ({ result }),
        ({ code, message }) => ({ error: { code, message } }),
      )
      socket.send(JSON.stringify({ jsonrpc: '2.0', id, ...reply }))
    }),
  )
  await once(server, 'listening')
  const cut = () => [...server.clients].map((socket) => socket.terminate())
  const say = (text: string) => [...server.clients].map((socket) => socket.send(text))
  const push = (result) => say(JSON.stringify({ method: 'eth_subscription', params: { subscription: '0x1', result } }))
  onTestFinished(() => void [cut(), server.close()])
  return { node, url: `ws://127.0.0.1:${server.address().port}/${SECRET_KEY}`, cut, say, push }
}

async function start(settings) {
  const nodes = await Promise.all([0, 1, 2].map(() => startNode()))
  const proxy = await startProxy({ chains: [chainOver(nodes, settings)] })
  await proxy.ready()
  const subscribed = (count) =>
    eventually(() =>
      expect(nodes.map(({ node }) => node.callsTo('eth_subscribe').length)).toEqual([count, count, count]),
    )
  return { proxy, nodes, subscribed }
}

describe('WebSocket upstreams', () => {
  test('prompt a look at their tip, and what they push is not believed', async () => {
    const { proxy, nodes, subscribed } = await start({ pollInterval: '1h', timeout: '1m' })
    await subscribed(1)
    for (const { node, push } of nodes) {
      node.chain = longer
      push(tipOf(forged).block)
    }
    expect((await proxy.reaches(hashOfTip(longer))).head?.number).toBe(5)
  })

  test('that push nothing are polled, and are reconnected and subscribed again after a cut', async () => {
    const { proxy, nodes, subscribed } = await start({})
    await subscribed(1)
    for (const { node, cut } of nodes) {
      cut()
      node.chain = longer
    }
    await proxy.reaches(hashOfTip(longer))
    await subscribed(2)
    expect(await proxy.result('eth_getBlockReceipts', '0x2')).toEqual(base[2]?.receipts)
    expect(JSON.stringify(proxy.log)).not.toContain(SECRET_KEY)
  })

  test('are not subscribed to while nobody uses the chain', async () => {
    const { proxy, nodes, subscribed } = await start({ pollInterval: undefined })
    expect(nodes.flatMap(({ node }) => node.callsTo('eth_subscribe'))).toEqual([])
    await proxy.result('eth_blockNumber')
    await subscribed(1)
  })
})

describe('the transport', () => {
  async function open(options?) {
    const server = await startNode(options)
    const transport = openTransport(server.url, 1024 * 1024)
    onTestFinished(() => transport.close())
    const send = (method, signal = new AbortController().signal) =>
      transport.send({ method, params: [] }, 'data', signal)
    Object.assign(server.node.methods, { hang: () => new Promise(() => {}), huge: () => 'x'.repeat(2e6) })
    return { ...server, send }
  }

  test('matches replies to calls whatever their order, and gives up a call when told to', async () => {
    const { send } = await open()
    const controller = new AbortController()
    const hanging = send('hang', controller.signal)
    expect(await send('eth_chainId')).toBe('0x539')
    controller.abort()
    await expect(hanging).rejects.toMatchObject({ kind: 'timeout' })
    await expect(send('unheard_of')).rejects.toMatchObject({ kind: 'unsupported' })
  })

  test('survives a reply that is too big or is not JSON', async () => {
    const { send, say } = await open()
    await expect(send('huge')).rejects.toMatchObject({ kind: 'tooBig' })
    const hanging = send('hang')
    await send('eth_chainId')
    say('['.repeat(100_000))
    await expect(hanging).rejects.toMatchObject({ kind: 'malformed' })
    expect(await send('eth_chainId')).toBe('0x539')
  })

  test('drops a socket that floods it with messages nobody asked for', async () => {
    const { send, say } = await open()
    const hanging = send('hang')
    await send('eth_chainId')
    for (let count = 0; count < 10; count++) say(JSON.stringify({ id: 0, result: 'x'.repeat(500_000) }))
    await expect(hanging).rejects.toMatchObject({ kind: 'malformed' })
  })

  test('drops a socket that answers pings but no calls', async () => {
    const { send } = await open()
    const last = send('hang')
    await Promise.allSettled([0, 1, 2].map(() => send('hang', AbortSignal.timeout(2100))))
    await expect(last).rejects.toMatchObject({ kind: 'timeout' })
    expect(await send('eth_chainId')).toBe('0x539')
  })

  test('keeps the wait that a refused handshake asks for', async () => {
    const { send } = await open({
      verifyClient: (_, decide) => decide(false, 429, 'Slow down', { 'Retry-After': '3' }),
    })
    await expect(send('eth_chainId')).rejects.toMatchObject({ kind: 'rateLimited', details: { waitMs: 3000 } })
  })

  test('drops a socket that answers no ping', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
    onTestFinished(() => void vi.useRealTimers())
    const { send } = await open({ autoPong: false })
    const hanging = send('hang')
    await send('eth_chainId')
    vi.advanceTimersByTime(20_000)
    await expect(hanging).rejects.toMatchObject({ kind: 'timeout' })
  })
})
