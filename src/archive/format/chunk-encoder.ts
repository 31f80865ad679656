import type { ChainRules } from '../../verify/families/family.ts'
import { TABLES, type Table } from './layout.ts'
import { type ArchivedBlock, rowsOf } from './rows.ts'
import { type Sink, TableWriter } from './table-writer.ts'

/** Bytes of transactions and receipts. It bounds the writer's memory, whatever a chunk holds. */
const ROW_GROUP_SIZE: number = 4 * 1024 * 1024

/** Turns blocks into the bytes of a chunk's three files. */
export class ChunkEncoder {
  readonly #rules: ChainRules
  readonly #tables: { readonly [T in Table]: TableWriter<T> }
  #groupSize = 0

  /** `sinks` are in the order of `TABLES`. */
  constructor(rules: ChainRules, sinks: readonly Sink[]) {
    const [blocks, transactions, logs] = sinks as [Sink, Sink, Sink]
    this.#rules = rules
    this.#tables = {
      blocks: new TableWriter('blocks', rules.chainId, blocks),
      transactions: new TableWriter('transactions', rules.chainId, transactions),
      logs: new TableWriter('logs', rules.chainId, logs),
    }
  }

  async add(block: ArchivedBlock): Promise<void> {
    const { content } = block
    const { blocks, transactions, logs } = this.#tables
    const rows = rowsOf(block, this.#rules.family)
    blocks.add(rows.blocks)
    transactions.add(rows.transactions)
    logs.add(rows.logs)
    this.#groupSize += content ? content.body.transactions.bytes.length + content.receipts.encoded.bytes.length : 0
    if (this.#groupSize < ROW_GROUP_SIZE) return
    this.#groupSize = 0
    await transactions.flush()
    await logs.flush()
  }

  /** Resolves with each file's checksum. */
  async finish(): Promise<Map<Table, string>> {
    const checksums = new Map<Table, string>()
    for (const table of TABLES) checksums.set(table, await this.#tables[table].finish())
    return checksums
  }
}
