import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { FEES, type Network, other, startNetwork } from '../e2e/network.ts'
import { runNode, takePort } from '../e2e/run-node.ts'
import { tempFolder } from '../support/folder.ts'
import { SECRET_KEY } from '../support/provider.ts'

let network: Network
let urls: string[]

beforeAll(async () => {
  network = await startNetwork()
  await network.mine({ to: other.address, value: 1n, ...FEES })
  urls = network.nodes.map(({ url }) => `${url}/?key=${SECRET_KEY}`)
  return network.stop
})

async function check(...args: string[]) {
  const ending = await runNode(['dist/commands/cli.js', 'check', ...args]).closed
  expect(ending.stdout + ending.stderr).not.toMatch(new RegExp(`${SECRET_KEY}|://`))
  return ending
}

function fileWith(...chains: object[]): string {
  const folder = tempFolder()
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify({ chains }))
  return join(folder, 'config.yaml')
}

test('prints a table of three real nodes and exits with 0', async () => {
  const { code, stdout, stderr } = await check(...urls.flatMap((url) => ['--upstream', url]))
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
  expect(stdout.match(/yes +31337 +0 +\d+ ms +per block +yes +all +all .* proven$/gm)).toHaveLength(3)
  expect(stdout).toMatch(/1 of them may fail.*1 may lie without a false block being served.*Nothing to change/s)
})

test('exits with 1, and reports as JSON, when an upstream of the chosen chain never answers', async () => {
  const mute = { name: 'mute', url: `http://127.0.0.1:${await takePort()}/${SECRET_KEY}` }
  const file = fileWith({ name: 'one', upstreams: urls }, { name: 'two', timeout: '2s', upstreams: [...urls, mute] })
  const { code, stdout } = await check('--config', file, '--chain', 'two', '--json')
  expect(code).toBe(1)
  expect(JSON.parse(stdout)).toMatchObject({ chain: 'two', findings: [expect.stringMatching(/^mute did not answer/)] })
})

test.for<[string, string[], RegExp]>([
  ['no chain is chosen among several', [], /--chain: expected one of one, two/],
  ['the chain is not in the file', ['--chain', 'three'], /--chain: expected one of one, two/],
  ['a flag is unknown', ['--jsno'], /unknown option/],
])('exits with 2 when %s', async ([, args, message]) => {
  const file = fileWith({ name: 'one', upstreams: urls }, { name: 'two', upstreams: urls })
  expect(await check('-c', file, ...args)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(message),
  })
})
