import { expect, test } from 'vitest'
import { post } from '../../examples/demo/rpc.ts'
import { runNode, takePort } from '../e2e/run-node.ts'
import { eventually, type Json } from '../support/proxy.ts'

const runDemo = (port: number) => runNode(['--import', 'tsx', 'examples/demo/main.ts'], { PORT: `${port}` })

test('the demo shows the lie, the refusal, the reorg and the collusion, keeps serving on a free port, and leaves nothing after SIGINT', async () => {
  const taken = await takePort()
  const { child, output, closed, prints } = runDemo(taken)
  await prints(/Ctrl-C/)
  expect(output.stdout).toMatch(/carol → bridge +missing +1,200 +logsBloom\n/)
  expect(output.stdout).toMatch(/mallory → bridge +5,000,000 +5 +receiptsRoot\n/)
  expect(output.stdout).toMatch(/verirpc says +no verified answer.*HTTP 503, error -32002.*9,000,000 +9 /s)
  const events = [...output.stdout.matchAll(/block 5 \((\w+)\) +(.+?) +removed: (\w+)\n/g)]
  expect(events.map(([, hash, transfer, removed]) => [hash === events[0]?.[1], transfer, removed])).toEqual([
    [true, 'mallory → bridge 500', 'false'],
    [true, 'mallory → bridge 500', 'true'],
    [false, 'mallory → bob 500', 'false'],
  ])
  expect(output.stdout).toMatch(
    /providers say +mallory → bridge 9,000\s+verirpc says +mallory → bob 500\s+and names +honest-1, honest-2, liar\s.*basis: consensus/s,
  )
  expect(output.stdout).toMatch(/providers say +mallory has 9,000,000\s+verirpc says +mallory has 9,486\s+.*proven/)
  expect(output.stdout.split('\n').filter(({ length }) => length > 80)).toEqual([])

  const [, file = ''] = await prints(/npx verirpc evidence verify (\S+)/)
  const verified = await runNode(['dist/commands/cli.js', 'evidence', 'verify', file]).closed
  expect(verified).toMatchObject({ code: 0, stdout: expect.stringMatching(/the reply of liar .* fails/) })

  const [, url = '', body = ''] = await prints(/curl (\S+) -H 'content-type: application\/json' \\\n +-d '(.+)'/)
  expect(Number(new URL(url).port)).not.toBe(taken)
  const { result }: Json = await (await post(url, body)).json()
  expect(result.map(({ data }: Json) => BigInt(data))).toEqual([500n])

  // To the demo alone, so that it has to end the others itself.
  child.kill('SIGINT')
  expect(await closed).toMatchObject({ code: 0, stderr: '' })
  // With a cold cache tsx starts esbuild, which is reaped a moment later.
  await eventually(() => expect(() => process.kill(-(child.pid as number), 0)).toThrow('ESRCH'))
})

test('the demo takes its children with it even when it is killed outright', async () => {
  const { child, closed, prints } = runDemo(0)
  await prints(/caught by/)
  child.kill('SIGKILL')
  // Anvil and verirpc hold the demo's stderr, so this waits for them too.
  expect(await closed).toMatchObject({ signal: 'SIGKILL' })
})
