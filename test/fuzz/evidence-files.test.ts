import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { describe, expect } from 'vitest'
import { CouldNotRun } from '../../src/commands/command-result.ts'
import { verifyEvidence } from '../../src/commands/evidence-verify.ts'
import { tempFolder } from '../support/folder.ts'
import type { Json } from '../support/proxy.ts'
import { HASH } from '../verify/edits.ts'
import { set } from '../verify/fixtures.ts'
import { byteChange, changedBytes, changedText, jsonChanges } from './changes.ts'
import { fuzz } from './fuzz.ts'

function pathsIn(json: Json, path = ''): string[] {
  return Object.entries(typeof json === 'object' && json ? json : {}).flatMap(([key, value]) => [
    path + key,
    ...pathsIn(value, `${path}${key}.`),
  ])
}

/** Gives the exit code of `evidence verify` for a file's content. */
function openJudge(): (content: string | Buffer) => Promise<number> {
  const path = join(tempFolder(), 'file.json')
  return async (content) => {
    writeFileSync(path, content)
    try {
      return (await verifyEvidence(path)).code
    } catch (error) {
      if (error instanceof CouldNotRun) return 2
      throw error
    }
  }
}

describe.each(['contradiction', 'dissent'])('the file of a %s', (kind) => {
  const sound = readFileSync(`examples/evidence/${kind}-v1.json`, 'utf8')

  fuzz('gets a verdict with any value changed, and fails if that is in its header', { runs: 300 }, () => {
    const judge = openJudge()
    const anything = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom(undefined, '0x', '0xzz', HASH, 'eth_getLogs', 'eth_getProof', 'eth_feeHistory'),
    )
    return fc.asyncProperty(fc.constantFrom(...pathsIn(JSON.parse(sound))), anything, async (path, value) => {
      const json = JSON.parse(sound)
      set(path, value)(json)
      const isForged = /^(header|block\.(hash|number))/.test(path) && typeof value !== 'number' && value !== '0x'
      expect(isForged ? [1, 2] : [0, 1, 2]).toContain(await judge(JSON.stringify(json)))
    })
  })

  fuzz('gets a verdict with its structure or its bytes changed', { runs: 100 }, () => {
    const judge = openJudge()
    return fc.asyncProperty(fc.oneof(jsonChanges, jsonChanges, byteChange), async (change) => {
      const content = Array.isArray(change)
        ? changedText(JSON.parse(sound), change)
        : changedBytes(Buffer.from(sound), change)
      expect([0, 1, 2]).toContain(await judge(content))
    })
  })
})
