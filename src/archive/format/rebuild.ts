// From rows back to the bytes that are hashed. Nothing here checks them: the roots do.
import { RlpReader } from '../../verify/rlp/reader.ts'
import { RlpWriter } from '../../verify/rlp/writer.ts'
import type { Value } from './columns.ts'
import { TOPIC_COLUMNS } from './rows.ts'

type Cells<Name extends string> = Readonly<Record<Name, readonly Value[]>>

export const BODY_COLUMNS = ['envelope_without_input', 'input_offset', 'input'] as const
export const RECEIPT_COLUMNS = [
  'type',
  'status',
  'root',
  'cumulative_gas_used',
  'logs_bloom',
  'log_count',
  'receipt_trailer',
] as const
export const LOG_COLUMNS = ['address', ...TOPIC_COLUMNS, 'more_topics', 'data'] as const

const TOPIC_SIZE = 32

export function rebuildTransactions(cells: Cells<(typeof BODY_COLUMNS)[number]>): Uint8Array[] {
  return (cells.envelope_without_input as Uint8Array[]).map((rest, index) => {
    const offset = cells.input_offset[index] as number
    return Buffer.concat([rest.subarray(0, offset), cells.input[index] as Uint8Array, rest.subarray(offset)])
  })
}

export function rebuildReceipts(
  cells: Cells<(typeof RECEIPT_COLUMNS)[number]>,
  logs: Cells<(typeof LOG_COLUMNS)[number]>,
): Uint8Array[] {
  const writer = new RlpWriter(512 * cells.type.length + 256 * logs.address.length)
  let row = 0
  const ends = cells.type.map((type, index) => {
    if (type !== 0) writer.byte(type as number)
    const receipt = writer.openList()
    const root = cells.root[index]
    if (root) writer.string(root as Uint8Array)
    else writer.count(cells.status[index] as number)
    writer.count(Number(cells.cumulative_gas_used[index]))
    writer.string(cells.logs_bloom[index] as Uint8Array)
    const list = writer.openList()
    for (const end = row + (cells.log_count[index] as number); row < end; row++) writeLog(writer, logs, row)
    writer.closeList(list)
    writer.raw(cells.receipt_trailer[index] as Uint8Array)
    writer.closeList(receipt)
    return writer.length
  })
  if (row !== logs.address.length) throw new RangeError('logs are left over')
  return ends.map((end, index) => writer.bytes.subarray(ends[index - 1] ?? 0, end))
}

/** RLP items that stand end to end. */
export function splitItems(cell: Value | undefined): Uint8Array[] {
  const reader = new RlpReader(Buffer.from((cell ?? []) as Uint8Array))
  const items: Uint8Array[] = []
  while (reader.at < reader.bytes.length) items.push(reader.item())
  return items
}

function writeLog(writer: RlpWriter, logs: Cells<(typeof LOG_COLUMNS)[number]>, row: number): void {
  const log = writer.openList()
  writer.string(logs.address[row] as Uint8Array)
  const topics = writer.openList()
  for (const column of TOPIC_COLUMNS) {
    const topic = logs[column][row]
    if (topic) writer.string(topic as Uint8Array)
  }
  const more = logs.more_topics[row] as Uint8Array | null
  for (let at = 0; more && at < more.length; at += TOPIC_SIZE) writer.string(more.subarray(at, at + TOPIC_SIZE))
  writer.closeList(topics)
  writer.string(logs.data[row] as Uint8Array)
  writer.closeList(log)
}
