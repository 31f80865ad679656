// The commands beside serving. Each loads its code only when it runs, so that none slows the proxy's start.
import type { Command } from 'commander'
import { type ChainConfig, type Config, DEFAULT_EVIDENCE_DIR } from '../config/config.ts'
import { ConfigError, hideUrls } from '../config/config-error.ts'
import { type Flags, loadConfig } from '../node/config/load.ts'
import { Refusal } from '../quorum/refusal.ts'
import { sharedController } from '../runtime/async.ts'
import { badFlag, numberFlag, rangeFlags } from './block-flags.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { chooseChain } from './one-chain.ts'

interface ToolFlags extends Flags {
  readonly chain?: string
  readonly json?: boolean
  readonly from?: string
  readonly to?: string
  readonly last?: string
  readonly follow?: boolean
  readonly recheck?: boolean
}

const CHAIN_HELP = 'the chain, where the file has several'

export function addTools(program: Command): void {
  program
    .command('check')
    .description('try each upstream, and say how many operators may fail or lie and what to change')
    .option('--chain <name>', CHAIN_HELP)
    .option('--json', 'print the report as JSON')
    .action(running(runCheck))
  program
    .command('audit')
    .description("check every upstream's blocks, receipts and logs against the agreed chain, and score them")
    .option('--from <number>', 'the first block')
    .option('--to <number>', 'the last block (default: the head)')
    .option('--last <count>', 'the newest blocks, in place of --from and --to')
    .option('--chain <name>', CHAIN_HELP)
    .option('--json', 'print the scorecard as JSON')
    .action(running(runAudit))
  const evidence = program.command('evidence').description('work with the files that record caught lies')
  evidence
    .command('verify <file>')
    .description('recompute what a file claims; needs no network and no configuration')
    .action(running(async (_, [file]) => (await import('./evidence-verify.ts')).verifyEvidence(file as string)))
  evidence
    .command('list [dir]')
    .description(`sum up a folder (default: the configured one, or else ./${DEFAULT_EVIDENCE_DIR})`)
    .option('--json', 'list every file as JSON')
    .action(running(runList))
  const archive = program.command('archive').description('keep verified history on disk, as Parquet')
  archive
    .command('sync')
    .description('write finalized blocks to the archive, and mend its bad chunks')
    .option('--from <number>', "the first block (default: the archive's first)")
    .option('--to <number>', 'the last block (default: the finalized one)')
    .option('--follow', 'go on as blocks are finalized')
    .option('--recheck', 'rebuild the chunks that are there, and do not only check their checksums and headers')
    .option('--chain <name>', CHAIN_HELP)
    .action(running(runSync))
  archive
    .command('verify')
    .description('check every chunk against the agreed chain, and name bad chunks and gaps')
    .option('--chain <name>', CHAIN_HELP)
    .action(running(runVerify))
}

async function runCheck(flags: ToolFlags): Promise<CommandResult> {
  const [{ check }, { formatReport }] = await Promise.all([import('./check.ts'), import('./check/format-report.ts')])
  const report = await check(...configured(flags))
  return { text: flags.json ? asJson(report) : formatReport(report), code: report.ok ? EXIT_OK : EXIT_FINDING }
}

async function runAudit(flags: ToolFlags): Promise<CommandResult> {
  const { from, to } = rangeFlags(flags)
  const last = numberFlag('--last', flags.last, 1)
  if (last !== undefined && (from ?? to) !== undefined) throw badFlag('--last', 'cannot be used with --from or --to')
  const range = last !== undefined ? { last } : from !== undefined ? { from, to } : undefined
  if (!range) throw badFlag('--from', 'is missing; give --from N --to N, or --last N')
  const [{ audit }, { formatScores }] = await Promise.all([import('./audit.ts'), import('./audit/format-scores.ts')])
  const report = await audit(...configured(flags), range, interruption())
  const isWhole = report.audited > report.to - report.from && report.upstreams.some(({ checked }) => checked > 0)
  const code = report.upstreams.some(({ wrong }) => wrong > 0) ? EXIT_FINDING : isWhole ? EXIT_OK : EXIT_ERROR
  return { text: flags.json ? asJson(report) : formatScores(report), code }
}

async function runList(flags: ToolFlags, [given]: readonly string[]): Promise<CommandResult> {
  const configuredDir = (): string | undefined =>
    flags.config ? loadConfig(flags, process.env).evidence.dir : process.env.VERIRPC_EVIDENCE_DIR
  const dir = given ?? flags.evidenceDir ?? (configuredDir() || DEFAULT_EVIDENCE_DIR)
  return (await import('./evidence-list.ts')).listEvidence(dir, !!flags.json)
}

async function runSync(flags: ToolFlags): Promise<CommandResult> {
  const range = rangeFlags(flags)
  if (flags.follow && range.to !== undefined) throw badFlag('--follow', 'cannot be used with --to')
  const [config, chain] = configured(flags)
  const order = { ...range, dir: archiveDirOf(config), follows: !!flags.follow, rechecks: !!flags.recheck }
  return (await import('./archive-sync.ts')).syncArchive(config, chain, order, interruption())
}

async function runVerify(flags: ToolFlags): Promise<CommandResult> {
  const [config, chain] = configured(flags)
  return (await import('./archive-verify.ts')).verifyArchive(config, chain, archiveDirOf(config), interruption())
}

function archiveDirOf({ archive }: Config): string {
  if (!archive.dir) throw badFlag('--archive-dir', 'is missing; give it, or set archive.dir in the file')
  return archive.dir
}

function configured(flags: ToolFlags): [Config, ChainConfig] {
  const config = loadConfig(flags, process.env)
  return [config, chooseChain(config, flags.chain)]
}

/** Only the first signal is caught, so a second ends the process at once. */
function interruption(): AbortSignal {
  const controller = sharedController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort('interrupted'))
  return controller.signal
}

function asJson(report: object): string {
  return JSON.stringify(report, undefined, 2)
}

function running(
  run: (flags: ToolFlags, args: readonly string[]) => Promise<CommandResult>,
): (this: Command) => Promise<void> {
  return async function (this: Command): Promise<void> {
    try {
      const { text, code } = await run(this.optsWithGlobals(), this.args)
      // A connection that is still being opened would keep the process alive.
      process.stdout.write(`${text}\n`, () => process.exit(code))
    } catch (error) {
      const isExpected = [ConfigError, CouldNotRun, Refusal].some((kind) => error instanceof kind)
      // Left uncaught, a bug would exit with the code of a finding.
      console.error(hideUrls(String(isExpected ? (error as Error).message : ((error as Error).stack ?? error))))
      process.exit(EXIT_ERROR)
    }
  }
}
