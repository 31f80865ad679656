import { copyFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Agent, request } from 'undici'
import { expect, test } from 'vitest'
import { makeChain } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { tempFolder } from '../support/folder.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { makeCertificate } from './certificates.ts'

const chain = await makeChain({ length: 3 })
const start = (tls: object) => startFleet(chain, [{}, {}, {}], {}, { server: { tls, opsPort: 0 } })

async function chainIdAt(url: string, ca: Buffer) {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'eth_chainId' })
  const options = { method: 'POST', headers: { 'content-type': 'application/json' }, body, reset: true } as const
  return ((await (await request(url, { ...options, dispatcher: new Agent({ connect: { ca } }) })).body.json()) as Json)
    .result
}

test('HTTPS and WSS are served, and a certificate that Kubernetes swaps is taken up with no socket closed', async () => {
  const [first, second, mount] = [makeCertificate(1), makeCertificate(30), tempFolder()]
  symlinkSync(first.folder, join(mount, 'data'))
  const { proxy } = await start({ cert: join(mount, 'data/tls.crt'), key: join(mount, 'data/tls.key') })
  expect([proxy.url, proxy.opsUrl].map((url) => new URL(url).protocol)).toEqual(['https:', 'http:'])
  expect(await chainIdAt(proxy.url, first.pem.cert)).toBe('0x539')
  expect(await proxy.page()).toContain(`${proxy.url}/default`)
  const socket = await connect(proxy.url, { ca: first.pem.cert })
  const daysLeft = async () =>
    Math.round(((await proxy.metric('tls_expiry_timestamp_seconds')) - Date.now() / 1000) / 86_400)
  expect(await daysLeft()).toBe(1)

  symlinkSync(second.folder, join(mount, 'next'))
  renameSync(join(mount, 'next'), join(mount, 'data'))
  await eventually(async () => expect(await chainIdAt(proxy.url, second.pem.cert)).toBe('0x539'))
  expect([(await socket.call('eth_chainId')).result, await daysLeft()]).toEqual(['0x539', 30])
})

test('a pair that is half written leaves the old one in force, until it is whole', async () => {
  const [first, second] = [makeCertificate(), makeCertificate()]
  const { proxy } = await start(first.paths)
  copyFileSync(second.paths.cert, first.paths.cert)
  await eventually(() => expect(proxy.log.at(-1).msg).toMatch(/^the old certificate stays in force/))
  expect(await chainIdAt(proxy.url, first.pem.cert)).toBe('0x539')
  copyFileSync(second.paths.key, first.paths.key)
  await eventually(async () => expect(await chainIdAt(proxy.url, second.pem.cert)).toBe('0x539'))
})

test('a file that is missing, empty or of another pair stops the start, with the cause', async () => {
  const [{ paths, folder }, other] = [makeCertificate(), makeCertificate()]
  writeFileSync(join(folder, 'empty'), '')
  await expect(start({ ...paths, key: join(folder, 'absent') })).rejects.toThrow('the key file cannot be read (ENOENT)')
  for (const wrong of [{ cert: join(folder, 'empty') }, { key: other.paths.key }])
    await expect(start({ ...paths, ...wrong })).rejects.toThrow(/expected a PEM certificate, and its own key/)
})
