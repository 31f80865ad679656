import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'

function check(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'layers-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(join(root, name), source)
  }
  return spawnSync(process.execPath, ['.ci/check-imports.mjs', root], { encoding: 'utf8' })
}

test.each([
  ['consensus', "import { a } from '../verify/a.ts'"],
  ['node', "import { readFile } from 'node:fs'\nBuffer.alloc(1)"],
  ['verify', "import type { Hex } from 'viem'\n// No Buffer here."],
])('the import check accepts a file in %s/ with "%s"', (folder, source) => {
  expect(check({ [`${folder}/file.ts`]: source }).status).toBe(0)
})

test.each([
  ['verify', "import type { A } from '../consensus/a.ts'", 'not below it'],
  ['config', "import { a } from '../runtime/a.ts'", 'not below it'],
  ['rpc', "await import('../node/a.ts')", 'not below it'],
  ['utils', '', 'in no layer'],
  ['execution', "import { setImmediate } from 'node:timers/promises'", 'uses node:timers/promises'],
  ['upstream', "import { request } from 'undici'", 'uses undici'],
  ['verify', "import { keccak256 } from 'viem'", 'uses viem'],
  ['verify', 'const bytes: Buffer = read()', 'uses Buffer'],
  ['execution', 'class Mine extends TrustedHeader {}', 'makes a TrustedHeader'],
  ['execution', "import { trustBacked } from '../consensus/trust.ts'", 'decides which block is real'],
  ['rpc', "import { backedBy } from '../quorum/assured.ts'", 'labels a value'],
  ['rpc', "import { TrustedHeader as Base } from '../verify/block-header.ts'", 'makes a TrustedHeader'],
  ['rpc', 'const { unchecked } = reply', "reads an upstream's claim"],
])('the import check rejects a file in %s/ with "%s"', (folder, source, fault) => {
  expect(check({ [`${folder}/file.ts`]: source })).toMatchObject({ status: 1, stdout: expect.stringContaining(fault) })
})

test('the import check rejects a circle, even of types', () => {
  const files = { 'verify/a.ts': "import './b.ts'", 'verify/b.ts': "import type { A } from './a.ts'" }
  expect(check(files)).toMatchObject({ status: 1, stdout: 'circle: verify/a.ts > verify/b.ts > verify/a.ts\n' })
})
