#!/usr/bin/env node
import { Command, Option } from 'commander'
import { ConfigError, hideUrls } from '../config/config-error.ts'
import { type ConfigFlags, loadConfig } from '../node/config/load.ts'
import '../node/platform.ts'
import { VERSION } from '../runtime/version.ts'
import { EXIT_ERROR } from './command-result.ts'
import { addSubcommands } from './subcommands.ts'

async function runDefault(flags: ConfigFlags, command: Command): Promise<void> {
  if (command.args.length > 0) {
    const expected = `expected one of ${command.commands.map((each) => each.name()).join(', ')}, or none to serve`
    command.error(`error: unknown command; ${expected}. A URL needs --upstream before it`)
  }
  const config = loadConfig(flags, process.env)
  // Loaded only now, since Fastify is slow to load and no other command needs it.
  await (await import('./serve.ts')).runServe(config, flags)
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]
const program: Command = new Command('verirpc')
  .description('A verifying JSON-RPC proxy for EVM chains: a quorum picks the block, and the rest is recomputed.')
  .version(VERSION)
  .addOption(new Option('-c, --config <file>', 'configuration file, in YAML or JSON').env('VERIRPC_CONFIG'))
  .option('-u, --upstream <url>', "a provider's URL; repeat for each (or set VERIRPC_UPSTREAMS)", collect)
  .option('--quorum <count>', 'operators that must agree on a block (default: a majority)')
  .option('--chain-id <id>', 'the chain that upstreams must be on (default: the one that a quorum reports)')
  .option(
    '--beacon <url>',
    "a beacon node's URL, for the light client; repeat for each (or set VERIRPC_BEACONS)",
    collect,
  )
  .option('--checkpoint <root>', 'the beacon block that the light client starts from, as `checkpoint` prints it')
  .option('--min-basis <basis>', 'consensus, to serve only blocks that validators have signed (default: quorum)')
  .option('--min-assurance <level>', 'proven or agreed, to refuse weaker answers')
  .option('--host <address>', 'address to listen on (default: 127.0.0.1)')
  .option('-p, --port <port>', 'port to listen on (default: 8545)')
  .option('--log-level <level>', 'debug, info, warn, error or silent (default: info)')
  .option('--workers <count>', 'threads that verify large answers (default: by the CPUs that may be used)')
  .option('--state-dir <dir>', 'keep the finalized block and a halt in this folder, so that they outlive a restart')
  .option('--evidence-dir <dir>', 'write each caught lie to this folder, as a file that anyone can check')
  .option('--archive-dir <dir>', 'the folder of verified history, which `archive sync` writes and the proxy reads')
  .configureOutput({ outputError: (text, write) => write(hideUrls(text)) })
  .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT_ERROR))
  .configureHelp({ showGlobalOptions: true })
  .action(runDefault)

addSubcommands(program)
// Set after the subcommands are added, or they would inherit it.
program.helpCommand(true).allowExcessArguments()

try {
  await program.parseAsync()
} catch (error) {
  if (!(error instanceof ConfigError)) throw error
  console.error(error.message)
  process.exit(EXIT_ERROR)
}
