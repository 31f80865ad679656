// Real Chromium, which must be on PATH, and pages bundled as an app would.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { basename } from 'node:path'
import { gzipSync } from 'node:zlib'
import { build } from 'esbuild'

export function chromiumPath(): string {
  return execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim()
}

/** The files by name, the first being `main.js`. No option says anything of verirpc. */
export async function bundle(contents: string, resolveDir: string, splitting = true): Promise<Map<string, string>> {
  const options = {
    bundle: true,
    minify: true,
    format: 'esm',
    outdir: 'out',
    entryNames: 'main',
    write: false,
  } as const
  const { outputFiles } = await build({ ...options, stdin: { contents, resolveDir }, splitting })
  return new Map(outputFiles.map(({ path, text }) => [basename(path), text]))
}

/** Serves the files beside an empty page. `loaded` has the gzipped size of each that was asked for. */
export async function serveFiles(files: Map<string, string>, headers: Record<string, string> = {}) {
  const loaded = new Map<string, number>()
  const server = createServer(({ url = '' }, response) => {
    const file = files.get(url.slice(1))
    if (file) loaded.set(url.slice(1), gzipSync(file).length)
    response.writeHead(url === '/' || file ? 200 : 404, {
      'content-type': file ? 'text/javascript' : 'text/html',
      ...headers,
    })
    response.end(file ?? '<!doctype html><link rel="icon" href="data:,"><script type="module" src="main.js"></script>')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => void server.close().closeAllConnections()
  const loadedSize = () => [...loaded.values()].reduce((sum, size) => sum + size, 0)
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, loaded, loadedSize, close }
}
