import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { createPublicClient, http } from 'viem'
import { expect, onTestFinished, test } from 'vitest'
import { runNode } from '../e2e/run-node.ts'
import { startNodes, untilOk } from './package-nodes.ts'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const run = promisify(execFile)

async function pack(folder: string): Promise<string> {
  await run('npm', ['pack', '--pack-destination', folder], { cwd: ROOT })
  return join(folder, `verirpc-${version}.tgz`)
}

const gitUrl = async () => `git+${pathToFileURL(ROOT)}`

test.for([
  { source: 'npm pack', locate: pack, flags: ['--global'], bin: 'bin', modules: 'lib/node_modules' },
  {
    source: 'a git URL of the last commit',
    locate: gitUrl,
    flags: [],
    bin: 'node_modules/.bin',
    modules: 'node_modules',
  },
  { source: 'that URL, globally', locate: gitUrl, flags: ['--global'], bin: 'bin', modules: 'lib/node_modules' },
])(
  'installed from $source, verirpc has help and a version, and serves',
  { timeout: 240_000 },
  async (way, { skip }) => {
    skip(way.locate !== pack && !process.env.SLOW, 'npm installs every development dependency to build it; set SLOW=1')
    const folder = mkdtempSync(join(tmpdir(), 'verirpc-package-'))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const flags = ['--prefix', folder, '--prefer-offline', '--no-audit', '--no-fund', ...way.flags]
    await run('npm', ['install', ...flags, await way.locate(folder)], { cwd: folder })

    const installed = join(folder, way.modules, 'verirpc')
    expect(
      readdirSync(installed)
        .filter((name) => name !== 'node_modules')
        .sort(),
    ).toEqual(['LICENSE', 'README.md', 'config.example.yaml', 'dist', 'package.json'])
    for (const modules of [join(folder, way.modules), join(installed, 'node_modules')]) {
      expect(existsSync(join(modules, 'typescript'))).toBe(false)
    }

    const verirpc = join(folder, way.bin, 'verirpc')
    const [help, printed, { urls, hash }] = await Promise.all([
      run(verirpc, ['--help'], { cwd: folder }),
      run(verirpc, ['--version'], { cwd: folder }),
      startNodes(),
    ])
    expect(help.stdout).toContain('--upstream <url>')
    expect(printed.stdout).toBe(`${version}\n`)

    const server = runNode([verirpc, '--port', '0'], { VERIRPC_UPSTREAMS: urls.join() })
    const [, url] = await server.prints(/"url":"(http:\/\/127\.0\.0\.1:\d+)"/)
    await untilOk(`${url}/readyz`)
    expect(await createPublicClient({ transport: http(url) }).getBlock()).toMatchObject({ hash })
    server.child.kill('SIGTERM')
    expect(await server.closed).toMatchObject({ code: 0 })
  },
)
