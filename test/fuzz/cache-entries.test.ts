import fc from 'fast-check'
import { expect } from 'vitest'
import { readEntry, writeEntry } from '../../src/node/valkey/entries.ts'
import { NO_BODY_CLAIMS } from '../../src/verify/body.ts'
import { verifyStored } from '../../src/verify/stored.ts'
import { family, sampleBlock, verified } from '../verify/fixtures.ts'
import { byteChange, changedBytes } from './changes.ts'
import { fuzz } from './fuzz.ts'

const { header, body, receipts } = verified(await sampleBlock('prague')).values
const truths = { body: { ...body, claims: NO_BODY_CLAIMS }, receipts: { ...receipts, claims: [] } }

for (const topic of ['body', 'receipts'] as const) {
  fuzz(`a changed ${topic} entry gives the truth or an error`, { runs: 1000 }, () => {
    const sound = writeEntry(truths[topic])
    return fc.property(byteChange, (change) => {
      let read: unknown
      try {
        read = verifyStored(header, readEntry(topic, changedBytes(sound, change)), family)
      } catch (error) {
        expect(error).toBeInstanceOf(Error)
        return
      }
      expect(read).toEqual(truths[topic])
    })
  })
}
