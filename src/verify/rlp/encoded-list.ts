import { RlpWriter } from './writer.ts'

/** Encoded items, end to end in one buffer: compact in the cache. */
export interface EncodedList {
  readonly bytes: Uint8Array
  readonly ends: Uint32Array
}

export const EMPTY_LIST: EncodedList = { bytes: new Uint8Array(0), ends: new Uint32Array(0) }

const SPARE_SIZE: number = 512 * 1024
/** Kept from one list to the next, since buffers that are grown and dropped are much of a backfill's memory. */
let spare: RlpWriter | undefined

export function encodeList<T>(items: readonly T[], write: (writer: RlpWriter, item: T) => void): EncodedList {
  const writer = spare ?? new RlpWriter(SPARE_SIZE)
  spare = undefined
  writer.length = 0
  const ends = new Uint32Array(items.length)
  items.forEach((item, index) => {
    write(writer, item)
    ends[index] = writer.length
  })
  if (writer.bytes.length === SPARE_SIZE) spare = writer
  return { bytes: writer.copy(), ends }
}

export function joinItems(items: readonly Uint8Array[]): EncodedList {
  return encodeList(items, (writer, item) => writer.raw(item))
}

export function itemAt({ bytes, ends }: EncodedList, index: number): Uint8Array {
  return bytes.subarray(ends[index - 1] ?? 0, ends[index])
}

export function itemsOf(list: EncodedList): Uint8Array[] {
  return Array.from(list.ends, (_, index) => itemAt(list, index))
}
