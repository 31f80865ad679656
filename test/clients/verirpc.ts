import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'
import { startChild } from '../../examples/demo/child.ts'
import type { ChainStatus } from '../../src/runtime/status.ts'
import { tempFolder } from '../support/folder.ts'
import type { Json } from '../support/proxy.ts'

const CLI = fileURLToPath(new URL('../../dist/commands/cli.js', import.meta.url))

/** The built command, until the test ends. The timeout is below the default, so that an outage shows soon. */
export async function startVerirpc(upstreams: object[]) {
  const config = join(tempFolder(), 'verirpc.yaml')
  const chain = { timeout: '4s', pollInterval: '100ms', upstreams }
  writeFileSync(config, JSON.stringify({ server: { port: 0 }, chains: [chain] }))
  const { url, stop } = await startChild([process.execPath, CLI, '--config', config], (line) => {
    const entry = JSON.parse(line)
    return entry.msg === 'listening' ? entry.url : undefined
  })
  onTestFinished(stop)
  const status = async (): Promise<ChainStatus> => ((await (await fetch(`${url}/status`)).json()) as Json).chains[0]
  return { url, status }
}
