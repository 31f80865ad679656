import { readFileSync, writeFileSync } from 'node:fs'
import fc from 'fast-check'
import { LRUCache } from 'lru-cache'
import { expect } from 'vitest'
import { checkFiles } from '../../src/archive/check-chunk.ts'
import { FolderCopy } from '../../src/archive/copies/folder-copy.ts'
import { ChunkReader } from '../../src/archive/format/chunk-reader.ts'
import { BadChunk, type ChunkName, readChunkName, TABLES } from '../../src/archive/format/layout.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { verifyStored } from '../../src/verify/stored.ts'
import { at } from '../families/forge.ts'
import { blocksIn, history } from '../storage/history.ts'
import { startSite } from '../storage/site.ts'
import { fuzz } from './fuzz.ts'

fuzz('any changed byte gives the truth or a bad chunk, and fails the checksum', { runs: 200 }, async () => {
  const site = await startSite(blocksIn(990, 1030))
  await site.sync(994, 996)
  const rules = rulesFor(1337)
  const header = verifyHeader(at(history, 995).block, rules.family)
  const name = readChunkName(site.chunks()[0] as string) as ChunkName
  const open = () => new ChunkReader(new FolderCopy(site.chainDir), name, rules, new LRUCache({ maxSize: 1e6 }))
  const readAll = (reader: ChunkReader) => [
    reader.headers().then((run) => [994, 995, 996].map((number) => run.header(number))),
    ...(['body', 'receipts', 'uncles'] as const).map((part) =>
      reader.read(part, 995, (stored) => verifyStored(header, stored, rules.family)),
    ),
  ]
  const truth = (await Promise.all(readAll(open()))).map((each) => JSON.stringify(each))
  const anyMask = fc.integer({ min: 1, max: 255 })
  return fc.asyncProperty(fc.constantFrom(...TABLES), fc.nat(), anyMask, async (table, place, mask) => {
    const path = site.fileOf(0, table)
    const [sound, changed] = [readFileSync(path), readFileSync(path)]
    // Most of the file is calldata, and the structure is at its two ends.
    const index =
      (place % 2 === 0 ? place >> 1 : sound.length - 1 - ((place >> 1) % 2500) + sound.length) % sound.length
    changed[index] = (changed[index] as number) ^ mask
    writeFileSync(path, changed)
    for (const [part, outcome] of (await Promise.allSettled(readAll(open()))).entries()) {
      if (outcome.status === 'rejected') expect(outcome.reason).toBeInstanceOf(BadChunk)
      else expect(JSON.stringify(outcome.value) === truth[part]).toBe(true)
    }
    await expect(checkFiles(open())).rejects.toBeInstanceOf(BadChunk)
    writeFileSync(path, sound)
  })
})
