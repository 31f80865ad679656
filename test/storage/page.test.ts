import { expect, test } from 'vitest'
import { unpackPage } from '../../src/archive/format/page.ts'

/** Eight rows, of which seven are null, with six bytes of levels. */
function unpack(levels: string) {
  const packed = Buffer.from(`1506151415185c1510150e15101500150c15000000${levels}040c01000000`, 'hex')
  return unpackPage(packed, { name: 'cell', type: 'INT32', repetition_type: 'OPTIONAL' }, 8, { bytes: 1000 })
}

test('a page whose run of nulls is longer than the page is refused before it is decoded', () => {
  expect([...unpack('02010e000000').starts]).toEqual([0, 4, 4, 4, 4, 4, 4, 4, 4])
  expect(() => unpack('feffffff0f00')).toThrow('levels')
})
