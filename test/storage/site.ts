// Providers, a folder for an archive, and the commands and the proxy over both.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { LRUCache } from 'lru-cache'
import { onTestFinished, vi } from 'vitest'
import { FolderFile } from '../../src/archive/copies/folder-file.ts'
import { TableWriter } from '../../src/archive/format/chunk-encoder.ts'
import { columnsOf, type Table } from '../../src/archive/format/layout.ts'
import { TableReader } from '../../src/archive/format/table-reader.ts'
import { type SyncOptions, syncArchive } from '../../src/commands/archive-sync.ts'
import { verifyArchive } from '../../src/commands/archive-verify.ts'
import type { ChainConfig } from '../../src/config/config.ts'
import { sharedController } from '../../src/runtime/async.ts'
import { runNode } from '../e2e/run-node.ts'
import type { MadeBlock } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { FakeProvider, RpcError } from '../support/provider.ts'
import { chainOver, configOf, type Json, startProxy } from '../support/proxy.ts'
import { blocksIn } from './history.ts'

export type Site = Awaited<ReturnType<typeof startSite>>

export async function startSite(blocks: readonly MadeBlock[], settings: object = {}, finalityDepth = 5) {
  const providers = (await Promise.all([0, 1, 2].map(() => FakeProvider.start(blocks, { finalityDepth })))) as [
    FakeProvider,
    FakeProvider,
    FakeProvider,
  ]
  for (const provider of providers) onTestFinished(() => provider.close())
  const progress = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  onTestFinished(() => progress.mockRestore())
  const folder = tempFolder()
  const dir = join(folder, 'archive')
  const chainDir = join(dir, String(blocks[0]?.chainId))
  const { signal } = sharedController()
  let configs = 0
  /** The commands and the proxy, with these `archive` settings. */
  const using = (archive: object, variables: Record<string, string> = {}) => {
    const written = {
      log: { level: 'silent' },
      archive,
      chains: [chainOver(providers, { pollInterval: '100ms', ...settings })],
    }
    const config = configOf(written)
    const chain = config.chains[0] as ChainConfig
    const file = join(folder, `config-${configs++}.json`)
    writeFileSync(file, JSON.stringify(written))
    const args = (...more: string[]) => ['dist/commands/cli.js', '--config', file, 'archive', ...more]
    return {
      args,
      sync: (from?: number, to?: number, more: Partial<SyncOptions> = {}) =>
        syncArchive(config, chain, { from, to, follows: false, rechecks: false, ...more }, signal),
      verify: () => verifyArchive(config, chain, signal),
      cli: (...more: string[]) => runNode(args(...more), variables),
      serve: () => startProxy(written),
    }
  }
  /** As `top/name`, without what is hidden. */
  const chunks = () => visible(chainDir).flatMap((top) => visible(join(chainDir, top)).map((name) => `${top}/${name}`))
  return {
    providers,
    dir,
    chainDir,
    chunks,
    using,
    ...using({ dir }),
    ranges: () => chunks().map((path) => path.split(/[/-]/).slice(1, 3).map(Number).join('-')),
    fileOf: (chunk: number, table: Table) => join(chainDir, chunks()[chunk] as string, `${table}.parquet`),
    digests: () =>
      chunks().flatMap((path) =>
        visible(join(chainDir, path)).map((file) => `${path}/${file} ${digestOf(join(chainDir, path, file))}`),
      ),
    contentCalls: () =>
      providers.flatMap(({ node }) =>
        node.calls.filter(({ method, params }) => /Receipt|Logs|Uncle/.test(method) || params[1] === true),
      ),
    forgetCalls: () => {
      for (const { node } of providers) node.calls.length = 0
    },
  }
}

function visible(dir: string): string[] {
  return readdirSync(dir)
    .filter((name) => !name.startsWith('.') && name !== 'manifest.json')
    .sort()
}

function digestOf(path: string): string {
  return createHash('sha256').update(readFileSync(path)).digest('hex')
}

/** As if they had never had the blocks below `first`. */
export function prune(first: number, { providers }, answer: () => unknown = () => null) {
  const old = new Set(
    blocksIn(990, first - 1).flatMap(({ block }) => [
      block.number,
      block.hash,
      ...block.transactions.map(({ hash }) => hash),
    ]),
  )
  for (const { node } of providers) node.intercept(({ params }, next) => (old.has(params[0]) ? answer() : next()))
}

export const saysPruned = () => Promise.reject(new RpcError(4444, 'pruned history unavailable'))

export function flipByte(path: string, share: number): void {
  const bytes = readFileSync(path)
  const at = Math.min(bytes.length - 1, Math.floor(bytes.length * share))
  bytes[at] = (bytes[at] as number) ^ 0x55
  writeFileSync(path, bytes)
}

export async function openTable<T extends Table>(path: string, table: T): Promise<TableReader<T>> {
  return TableReader.open(await FolderFile.open(path), table, 1337, new LRUCache({ maxSize: 1e6 }))
}

export async function rowsIn(path: string, table: Table): Promise<Json[]> {
  const reader = await openTable(path, table)
  const cells: Json = await reader.read(columnsOf(table), 0, reader.rowCount)
  const asWritten = (name: string, cell) =>
    cell && /^value$|_price$|_per_gas$/.test(name) ? BigInt(`0x${Buffer.from(cell).toString('hex')}`) : cell
  return Array.from({ length: reader.rowCount }, (_, row) =>
    Object.fromEntries(columnsOf(table).map((name) => [name, asWritten(name, cells[name][row])])),
  )
}

/** Rewrites a table as a forger would: well formed, and with a true checksum. */
export async function forge(
  path: string,
  table: Table,
  edit: (rows: Json[]) => unknown,
  chainId = 1337,
): Promise<void> {
  const rows = await rowsIn(path, table)
  edit(rows)
  const file = await open(path, 'w')
  const writer = new TableWriter(table, chainId, file)
  writer.add(rows as Json)
  await writer.finish()
  await file.close()
}
