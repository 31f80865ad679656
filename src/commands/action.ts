// What the commands other than serving share: their flags, their signals, and how they end.
import type { Command } from 'commander'
import { ConfigError, flagError, hideUrls } from '../config/config-error.ts'
import type { Parser } from '../config/schema/parser.ts'
import type { ConfigFlags } from '../node/config/load.ts'
import { Refusal } from '../quorum/refusal.ts'
import { sharedController } from '../runtime/async.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR } from './command-result.ts'

type ExtraFlags = Record<'chain' | 'from' | 'to' | 'last' | 'signer' | 'contract' | 'contractChainId', string> &
  Record<'json' | 'send' | 'follow' | 'recheck', boolean>
export type CommandFlags = ConfigFlags & Readonly<Partial<ExtraFlags>>
type Subcommand = (flags: CommandFlags, args: readonly string[]) => Promise<CommandResult>

/** Wraps a command for Commander: prints its result or its error, and exits with the right code. */
export function asAction(run: Subcommand): (this: Command) => Promise<void> {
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

/** Aborts at SIGINT or SIGTERM. Only the first is caught, so a second ends the process at once. */
export function interruptSignal(): AbortSignal {
  const controller = sharedController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort('interrupted'))
  return controller.signal
}

export function parseFlag<T>(flag: string, text: string | undefined, parser: Parser<T>): T | undefined {
  if (text === undefined) return undefined
  const { value, problems } = parser.parse(text)
  if (problems[0]) throw flagError(flag, problems[0].message)
  return value
}
