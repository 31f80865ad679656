import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export const PASSWORD = 'valkey-password-41c9'

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address() as AddressInfo
  await new Promise((resolve) => probe.close(resolve))
  return port
}

/** A real Valkey on loopback. `settings` are lines of its file; with `sentinel monitor` among them it is a sentinel. */
export async function startValkey(wantedPort?: number, settings: string[] = []) {
  const port = wantedPort ?? (await freePort())
  const dir = mkdtempSync(join(tmpdir(), 'valkey-'))
  const lines = [`port ${port}`, 'bind 127.0.0.1', 'save ""', `requirepass ${PASSWORD}`, ...settings]
  writeFileSync(join(dir, 'valkey.conf'), lines.join('\n'))
  const flags = settings.some((line) => line.startsWith('sentinel monitor')) ? ['--sentinel'] : []
  const child = spawn('valkey-server', ['valkey.conf', ...flags], { cwd: dir, stdio: ['ignore', 'pipe', 'inherit'] })
  const ended = once(child, 'exit')
  const ready = new Promise((resolve) =>
    child.stdout.on('data', (text) => /Ready to accept|\+monitor/.test(text) && resolve(true)),
  )
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL')
    await ended
    rmSync(dir, { recursive: true, force: true })
  }
  if ((await Promise.race([ready, ended])) !== true) throw new Error('valkey-server ended at once')
  return { port, url: `redis://:${PASSWORD}@127.0.0.1:${port}`, child, stop }
}
