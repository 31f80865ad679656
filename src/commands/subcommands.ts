// The commands other than serving. Each loads its code only when it runs, so that none slows the proxy's start.
import type { Command } from 'commander'
import { type ChainConfig, type Config, DEFAULT_EVIDENCE_DIR } from '../config/config.ts'
import { flagError } from '../config/config-error.ts'
import { wholeNumber } from '../config/schema/scalars.ts'
import { loadBeacons, loadConfig } from '../node/config/load.ts'
import { asAction, type CommandFlags, interruptSignal, parseFlag } from './action.ts'
import { addAttestCommands } from './attest/commands.ts'
import { type CommandResult, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { chooseChain } from './one-chain.ts'

const CHAIN_HELP = 'the chain, where the file has several'

export function addSubcommands(program: Command): void {
  program
    .command('check')
    .description('try each upstream, and say how many operators may fail or lie and what to change')
    .option('--chain <name>', CHAIN_HELP)
    .option('--json', 'print the report as JSON')
    .action(asAction(runCheck))
  program
    .command('checkpoint')
    .description('ask several beacon nodes for the finalized block, and print the root that they agree on')
    .option('--chain <name>', CHAIN_HELP)
    .option('--json', 'print the result as JSON')
    .action(asAction(runCheckpoint))
  program
    .command('audit')
    .description("check every upstream's blocks, receipts and logs against the agreed chain, and score them")
    .option('--from <number>', 'the first block')
    .option('--to <number>', 'the last block (default: the head)')
    .option('--last <count>', 'the newest blocks, in place of --from and --to')
    .option('--chain <name>', CHAIN_HELP)
    .option('--json', 'print the scorecard as JSON')
    .action(asAction(runAudit))
  const evidence = program.command('evidence').description('work with the files that record caught lies')
  evidence
    .command('verify <file>')
    .description('recompute what a file claims; needs no network and no configuration')
    .action(asAction(async (_, [file]) => (await import('./evidence-verify.ts')).verifyEvidence(file as string)))
  evidence
    .command('list [dir]')
    .description(`sum up a folder (default: the configured one, or else ./${DEFAULT_EVIDENCE_DIR})`)
    .option('--json', 'list every file as JSON')
    .action(asAction(runList))
  const archive = program.command('archive').description('keep verified history in a folder or a bucket, as Parquet')
  archive
    .command('sync')
    .description('write finalized blocks to the archive, and mend its bad chunks')
    .option('--from <number>', "the first block (default: the archive's first)")
    .option('--to <number>', 'the last block (default: the finalized one)')
    .option('--follow', 'go on as blocks are finalized')
    .option('--recheck', 'rebuild the chunks that are there, and do not only check their checksums and headers')
    .option('--chain <name>', CHAIN_HELP)
    .action(asAction(runSync))
  archive
    .command('verify')
    .description('check every chunk against the agreed chain, and name bad chunks and gaps')
    .option('--chain <name>', CHAIN_HELP)
    .action(asAction(runVerify))
  addAttestCommands(program)
}

async function runCheck(flags: CommandFlags): Promise<CommandResult> {
  const [{ check }, { formatReport }] = await Promise.all([import('./check.ts'), import('./check/report.ts')])
  const report = await check(...loadChain(flags))
  return { text: flags.json ? asJson(report) : formatReport(report), code: report.ok ? EXIT_OK : EXIT_FINDING }
}

async function runCheckpoint(flags: CommandFlags): Promise<CommandResult> {
  const { findCheckpoint, formatCheckpoint } = await import('./checkpoint.ts')
  const report = await findCheckpoint(loadBeacons(flags, process.env), interruptSignal())
  return {
    text: flags.json ? asJson(report) : formatCheckpoint(report),
    code: report.checkpoint ? EXIT_OK : EXIT_FINDING,
  }
}

async function runAudit(flags: CommandFlags): Promise<CommandResult> {
  const { from, to } = rangeFlags(flags)
  const last = numberFlag('--last', flags.last, 1)
  if (last !== undefined && (from ?? to) !== undefined) throw flagError('--last', 'cannot be used with --from or --to')
  const range = last !== undefined ? { last } : from !== undefined ? { from, to } : undefined
  if (!range) throw flagError('--from', 'is missing; give --from N --to N, or --last N')
  const [{ audit }, { formatScores }] = await Promise.all([import('./audit.ts'), import('./audit/format-scores.ts')])
  const report = await audit(...loadChain(flags), range, interruptSignal())
  const isComplete = report.audited > report.to - report.from && report.upstreams.some(({ checked }) => checked > 0)
  const code = report.upstreams.some(({ wrong }) => wrong > 0) ? EXIT_FINDING : isComplete ? EXIT_OK : EXIT_ERROR
  return { text: flags.json ? asJson(report) : formatScores(report), code }
}

async function runList(flags: CommandFlags, [given]: readonly string[]): Promise<CommandResult> {
  const configuredDir = (): string | undefined =>
    flags.config ? loadConfig(flags, process.env).evidence.dir : process.env.VERIRPC_EVIDENCE_DIR
  const dir = given ?? flags.evidenceDir ?? (configuredDir() || DEFAULT_EVIDENCE_DIR)
  return (await import('./evidence-list.ts')).listEvidence(dir, !!flags.json)
}

async function runSync(flags: CommandFlags): Promise<CommandResult> {
  const range = rangeFlags(flags)
  if (flags.follow && range.to !== undefined) throw flagError('--follow', 'cannot be used with --to')
  const [config, chain] = loadArchivedChain(flags)
  const options = { ...range, follows: !!flags.follow, rechecks: !!flags.recheck }
  return (await import('./archive-sync.ts')).syncArchive(config, chain, options, interruptSignal())
}

async function runVerify(flags: CommandFlags): Promise<CommandResult> {
  const [config, chain] = loadArchivedChain(flags)
  return (await import('./archive-verify.ts')).verifyArchive(config, chain, interruptSignal())
}

function loadArchivedChain(flags: CommandFlags): [Config, ChainConfig] {
  const [config, chain] = loadChain(flags)
  if (config.archive.dir ?? config.archive.url) return [config, chain]
  throw flagError('--archive-dir', 'is missing; give it, or set archive.dir or archive.url in the file')
}

function loadChain(flags: CommandFlags): [Config, ChainConfig] {
  const config = loadConfig(flags, process.env)
  return [config, chooseChain(config, flags.chain)]
}

function asJson(report: object): string {
  return JSON.stringify(report, undefined, 2)
}

function numberFlag(flag: string, text: string | undefined, least = 0): number | undefined {
  return parseFlag(flag, text, wholeNumber(least))
}

function rangeFlags(flags: CommandFlags): { from: number | undefined; to: number | undefined } {
  const [from, to] = [numberFlag('--from', flags.from), numberFlag('--to', flags.to)]
  if (from !== undefined && to !== undefined && from > to) throw flagError('--to', `is ${to}, which is below --from`)
  return { from, to }
}
