import { readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stringToHex } from 'viem'
import { expect, test } from 'vitest'
import { filesToEvict } from '../../src/evidence/folder.ts'
import { makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { RpcError, SECRET_KEY } from '../support/provider.ts'
import { eventually } from '../support/proxy.ts'
import { busy, slowDown, TOKEN, teach } from '../support/world.ts'
import { blamed, startScene, verifiedFiles } from './scene.ts'

const chain = await makeChain({ length: 30, contents: busy })
const dropLog = ([a]) => a.node.alter('eth_getBlockReceipts', (receipts) => void receipts[1].logs.pop())

test('a URL or key that the upstream echoes is blanked out, in any spelling', async () => {
  const apiKey = 'client-key-0123456789'
  const { proxy, providers, dir } = await startScene(chain, { server: { apiKeys: [apiKey] } })
  const [a, b] = providers
  const spellings = [
    SECRET_KEY.toUpperCase(),
    stringToHex(SECRET_KEY),
    ...['', '/', 'k:'].map((before) => btoa(before + SECRET_KEY)),
    encodeURIComponent(a.url),
    apiKey,
  ]
  a.node.alter('eth_getBlockReceipts', (receipts) => {
    Object.assign(receipts[0], { [a.url]: b.url, echoes: spellings })
    receipts[1].logs[0].data = stringToHex(`by ${SECRET_KEY}`)
  })
  await proxy.post({ jsonrpc: '2.0', id: 1, method: 'eth_getBlockReceipts', params: ['0x5'] }, `/key/${apiKey}`)
  await eventually(() => expect(proxy.log.map(({ msg }) => msg)).toContain('wrote evidence'))
  await proxy.close()
  const [file] = await verifiedFiles(dir)
  expect(file.redacted).toBe(true)
  for (const text of [...spellings, stringToHex(SECRET_KEY).slice(2), new URL(a.url).host])
    expect(JSON.stringify(file)).not.toContain(text)
})

test('a key in the words of a revert is blanked out', async () => {
  const { proxy, providers, files } = await startScene(chain)
  slowDown(providers[1], providers[2])
  teach('eth_call', '0x01', ...providers)
  teach('eth_call', new RpcError(3, `execution reverted at ${providers[0].url}`, stringToHex(SECRET_KEY)), providers[0])
  await proxy.result('eth_call', { to: TOKEN })
  const [{ calls, vote }] = await files(1)
  expect(calls[0].reply.error).toEqual({
    code: 3,
    message: 'execution reverted at <key>',
    data: expect.stringMatching(/^0xe+$/),
  })
  const [own, second, third] = vote.answers.map(({ hash }) => hash)
  expect([own === second, second === third]).toEqual([false, true])
})

test('the status and its page show the latest findings', async () => {
  const { proxy, dir } = await startScene(chain, { prepare: dropLog })
  await proxy.result('eth_getBlockReceipts', '0x5')
  const { recentFindings } = await proxy.until('done', (status) => status.recentFindings.length > 0)
  const [file] = readdirSync(dir)
  expect(recentFindings).toMatchObject([{ upstream: 'a', kind: 'contradiction', block: 5, file }])
  const page = await (await fetch(proxy.url, { headers: { accept: 'text/html' } })).text()
  expect(page).toContain(`${recentFindings[0]?.difference} <code>${file}`)
  expect(await (await proxy.get('/metrics')).text()).toContain(
    'evidence_files_total{chain="default",result="written"} 1',
  )
})

test('the folder stays under its cap, loses stale drafts, and keeps files that are not its own', async () => {
  const dir = tempFolder()
  const draft = join(dir, `.${crypto.randomUUID()}.tmp`)
  for (const path of [draft, join(dir, 'notes.json')]) {
    writeFileSync(path, 'x'.repeat(50_000))
    utimesSync(path, 1, 1)
  }
  const { proxy, providers } = await startScene(chain, { evidence: { dir, maxSize: '30KiB' } })
  for (const provider of providers) dropLog([provider])
  for (const number of [1, 2, 4, 5, 7, 8]) {
    await proxy.call('eth_getBlockReceipts', `0x${number}`)
  }
  await proxy.until('done', ({ recentFindings }) => recentFindings.length === 18)
  await proxy.close()
  const own = readdirSync(dir).filter((name) => name !== 'notes.json')
  expect(own.length).toBe(readdirSync(dir).length - 1)
  expect(own.every((name) => /^1337_[78]_/.test(name))).toBe(true)
  const size = own.reduce((sum, name) => sum + statSync(join(dir, name)).size, 0)
  expect([size > 15 * 1024, size <= 30 * 1024]).toEqual([true, true])
})

test('dissents go first, and then the oldest files of whoever takes most room', () => {
  const entry = (owner: string, changedAt: number, isDissent = false) => ({ owner, changedAt, isDissent, size: 10 })
  const entries = new Map(
    Object.entries({
      rare: entry('b', 1),
      old: entry('a', 2),
      newer: entry('a', 3),
      newest: entry('a', 5),
      vote: entry('c', 4, true),
    }),
  )
  expect(filesToEvict(entries, 50)).toEqual([])
  expect(filesToEvict(entries, 25)).toEqual(['vote', 'old', 'newer'])
})

test('a folder that cannot be written costs a warning and no answer, and is used once it can be', async () => {
  const { proxy, providers, dir, files } = await startScene(chain, { prepare: dropLog })
  rmSync(dir, { recursive: true })
  writeFileSync(dir, '')
  expect(await proxy.result('eth_getBlockReceipts', '0x5')).toEqual(chain[5]?.receipts)
  await eventually(() =>
    expect(proxy.log).toContainEqual(
      expect.objectContaining({ level: 'warn', msg: 'could not write evidence: EEXIST' }),
    ),
  )
  rmSync(dir)
  slowDown(providers[1], providers[2])
  await proxy.result('eth_getBlockReceipts', '0x6')
  expect(blamed(await files(1))).toEqual(['a contradiction logsBloom'])
})
