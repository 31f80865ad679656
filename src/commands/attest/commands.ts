import type { Command } from 'commander'
import { flagError } from '../../config/config-error.ts'
import { hex, privateKey, wholeNumber } from '../../config/schema/scalars.ts'
import { loadConfig } from '../../node/config/load.ts'
import { asAction, type CommandFlags, interruptSignal, parseFlag } from '../action.ts'
import type { CommandResult } from '../command-result.ts'
import type { Expected } from './saved-answers.ts'

const SIGNER_HELP = "take only this signer's signatures"
const CONTRACT_HELP = 'take only signatures for this bond contract'
const CHALLENGER_KEY = 'VERIRPC_CHALLENGER_KEY'

export function addAttestCommands(program: Command): void {
  const attest = program.command('attest').description('work with signed answers')
  attest
    .command('verify <file>')
    .description('check the signatures in a saved reply or an evidence file; needs no network and no configuration')
    .option('--signer <address>', SIGNER_HELP)
    .option('--contract <address>', CONTRACT_HELP)
    .option('--contract-chain-id <id>', "the contract's chain (default: that of --chain-id)")
    .action(asAction(runVerify))
  attest
    .command('challenge <files...>')
    .description('compare signed answers with verified data, and print the calldata that slashes a false one')
    .option('--signer <address>', SIGNER_HELP)
    .option('--contract <address>', CONTRACT_HELP)
    .option('--send', `send it to --contract, from the key in ${CHALLENGER_KEY}`)
    .option('--json', 'print the result as JSON')
    .action(asAction(runChallenge))
}

async function runVerify(flags: CommandFlags, [file]: readonly string[]): Promise<CommandResult> {
  const chainId = parseFlag('--chain-id', flags.chainId, wholeNumber(1))
  const contractChainId = parseFlag('--contract-chain-id', flags.contractChainId, wholeNumber(1))
  // A signature for the same address on another chain costs its signer nothing.
  if (flags.contract && !chainId) throw flagError('--contract', 'needs --chain-id, with the chain that you asked about')
  return (await import('./verify.ts')).verifyAnswers(file as string, { ...expectedBy(flags), chainId, contractChainId })
}

async function runChallenge(flags: CommandFlags, files: readonly string[]): Promise<CommandResult> {
  // The address in a file is the signer's word, and the challenger's key would call whatever is there.
  if (flags.send && !flags.contract) throw flagError('--send', "needs --contract, with the bond contract's address")
  const key = flags.send ? parseFlag(CHALLENGER_KEY, process.env[CHALLENGER_KEY] ?? '', privateKey) : undefined
  const options = { ...expectedBy(flags), key, json: !!flags.json, loadConfig: () => loadConfig(flags, process.env) }
  return (await import('./challenge.ts')).challengeAnswers(files, options, interruptSignal())
}

function expectedBy({ signer, contract }: CommandFlags): Expected {
  const address = hex('an address', 20)
  return { signer: parseFlag('--signer', signer, address), contract: parseFlag('--contract', contract, address) }
}
