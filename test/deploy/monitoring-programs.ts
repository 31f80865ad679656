// Real programs on free loopback ports. Each stops when the test ends.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'
import { stringify } from 'yaml'
import type { Json } from '../support/proxy.ts'

export const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
export const ALERTS = inRepository('helm/verirpc/files/alerts.yaml')

const cannotRun = (program: string, cause: Error) =>
  new Error(`cannot run ${program}, which must be on PATH (on Debian: apt-get install prometheus)`, { cause })

export function promtool(args: string[], input = '') {
  const { error, status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' })
  if (error) throw cannotRun('promtool', error)
  return { status, output: stdout + stderr }
}

/** Runs a program in a folder that holds `config.yaml`, and resolves with the address that it prints. */
function start(program: string, args: string[], config: object, address: RegExp): Promise<string> {
  const cwd = mkdtempSync(join(tmpdir(), 'verirpc-monitoring-'))
  writeFileSync(join(cwd, 'config.yaml'), stringify(config))
  const child = spawn(program, args, { cwd })
  const closed = once(child, 'close').catch(() => {})
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await closed
    rmSync(cwd, { recursive: true })
  })
  return new Promise((resolve, reject) => {
    let output = ''
    const read = (chunk: Buffer) => {
      output += chunk
      const found = address.exec(output)?.[1]
      if (found) resolve(found)
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    child.on('error', (error) => reject(cannotRun(program, error)))
    child.on('close', () => reject(new Error(`${program} ended:\n${output}`)))
  })
}

/** The command itself, since only it reports the process's metrics. */
export async function startVerirpc(chain: object, server: object = {}): Promise<{ url: string; opsUrl: string }> {
  const tsx = inRepository('node_modules/tsx/dist/loader.mjs')
  const args = ['--import', tsx, inRepository('src/commands/cli.ts'), '--config', 'config.yaml']
  // A worker's script exists only in a build.
  const config = { server: { host: '127.0.0.1', port: 0, ...server }, workers: 0, chains: [chain] }
  const printed = await start(process.execPath, args, config, /("url":"[^"]+","opsUrl":"[^"]+")/)
  return JSON.parse(`{${printed}}`)
}

/** With several `instances`, the target is scraped once as each, and so looks like replicas that report the same. */
export async function startPrometheus(target: string, instances = ['one']) {
  const targets = instances.map((instance) => ({ targets: [new URL(target).host], labels: { instance } }))
  const config = {
    global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
    rule_files: [ALERTS],
    scrape_configs: [{ job_name: 'verirpc', static_configs: targets }],
  }
  const args = ['--config.file=config.yaml', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0']
  const address = await start('prometheus', args, config, /msg="Listening on".* address=(127\.0\.0\.1:\d+)\s/)
  /** The samples that are numbers: a quantile of nothing is NaN. */
  return async (query: string): Promise<{ labels: Record<string, string>; value: number }[]> => {
    const response = await fetch(`http://${address}/api/v1/query`, {
      method: 'POST',
      body: new URLSearchParams({ query }),
    })
    if (!response.ok) throw new Error(`${query}: ${await response.text()}`)
    const { data }: Json = await response.json()
    return data.result
      .map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }))
      .filter(({ value }) => Number.isFinite(value))
  }
}
