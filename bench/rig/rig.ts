// The built proxy, its providers and its load, each in a process of its own, on loopback.
import { type ChildProcess, execSync, fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import type { Counts, Setup } from './providers-main.ts'
import { type Templates, templates } from './templates.ts'

export const ROOT: string = fileURLToPath(new URL('../..', import.meta.url))
export const SCRATCH: string = mkdtempSync(join(tmpdir(), 'verirpc-bench-'))
process.on('exit', () => rmSync(SCRATCH, { recursive: true, force: true }))
process.on('SIGINT', () => process.exit(130))

export interface Providers {
  readonly urls: readonly string[]
  /** Resolves with the calls since it was last called. */
  delay(...ms: number[]): Promise<Counts>
  stop(): void
}

export interface Usage {
  readonly cpuMs: number
  readonly peakMiB: number
  readonly residentMiB: number
  /** After a full collection, in a process started with `--expose-gc`. */
  readonly liveMiB: number
  readonly handles: number
}

export interface Program {
  readonly child: ChildProcess
  usage(): Promise<Usage>
  stop(): Promise<void>
}

export interface Server extends Program {
  readonly url: string
}

export function build(): void {
  execSync('npm run --silent build', { cwd: ROOT, stdio: 'inherit' })
}

export async function startProviders(length: number, blocks?: Pick<Templates, 'usual' | 'rare'>): Promise<Providers> {
  const { usual, rare } = blocks ?? (await templates())
  const child = fork(join(ROOT, 'bench/rig/providers-main.ts'), { execArgv: ['--import', 'tsx'] })
  const urls = await ask<string[]>(child, { usual, rare, length } satisfies Setup)
  return { urls, delay: (...delays) => ask(child, { delays }), stop: () => child.disconnect() }
}

let configs = 0

export function configFile({ urls }: Pick<Providers, 'urls'>, chain: object = {}, rest: object = {}): string {
  const path = join(SCRATCH, `config-${configs++}.json`)
  writeFileSync(
    path,
    JSON.stringify({
      ...rest,
      server: { port: 0, ...Reflect.get(rest, 'server') },
      chains: [{ upstreams: urls, ...chain }],
    }),
  )
  return path
}

export function startProgram(script: string, args: readonly string[], nodeFlags: readonly string[] = []): Program {
  const execArgv = [
    '--import',
    join(ROOT, 'bench/rig/watch.mjs'),
    ...nodeFlags,
    ...(process.env.BENCH_NODE_FLAGS?.split(' ') ?? []),
  ]
  const child = fork(resolve(ROOT, script), args, { execArgv, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] })
  const ended = once(child, 'exit')
  const stop = async (): Promise<void> => {
    if (child.connected) child.disconnect()
    await ended
  }
  return { child, usage: () => ask(child, {}), stop }
}

/** For a program that logs its `url` as JSON. */
export async function listening(program: Program, onLine?: (entry: Record<string, unknown>) => void): Promise<Server> {
  program.child.stderr?.pipe(process.stderr)
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(program.child.stdout as Readable).on('line', (line) => {
      const entry = JSON.parse(line)
      if (entry.msg === 'listening') resolve(entry.url)
      else if (entry.level === 'error') console.error(line)
      onLine?.(entry)
    })
    program.child.once('exit', () => reject(new Error('it ended before it listened')))
  })
  return { ...program, url }
}

export async function startProxy(
  config: string,
  nodeFlags: readonly string[] = [],
  cli = 'dist/commands/cli.js',
): Promise<Server> {
  const proxy = await listening(startProgram(cli, ['--config', config], nodeFlags))
  for (let tries = 0; !(await fetch(`${proxy.url}/readyz`)).ok; tries++) {
    if (tries > 5000) throw new Error('the proxy did not become ready')
    await sleep(5)
  }
  return proxy
}

async function ask<T>(child: ChildProcess, message: object): Promise<T> {
  child.send(message)
  return (await once(child, 'message'))[0]
}
