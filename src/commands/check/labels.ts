// The part of `verirpc check` that says what this chain's answers will be labelled, and why.
import type { ChainConfig } from '../../config/config.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { coverageOf, stateCoverageOf } from '../../verify/coverage.ts'
import { type EvmRules, evmRulesAt } from '../../verify/families/evm-rules.ts'
import type { Certainty, ChainRules } from '../../verify/families/family.ts'
import { describeChain } from '../../verify/families/index.ts'
import type { ExpectedLabel, RulesReport, UpstreamReport } from './report.ts'
import { EMPTY_ADDRESS, type UpstreamProbe } from './upstream-probe.ts'

type Verdict = readonly [assurance: ExpectedLabel['assurance'], why: string]

export const NO_PROOFS = 'no upstream offers eth_getProof'

const ON_UNKNOWN_FORM: Readonly<Record<Certainty, string>> = {
  strict: 'A form that these rules lack, as after a fork, is refused',
  known: 'A form that these rules lack, as after a fork, is voted on',
  unknown: "verirpc does not know this chain. It proves what bears Ethereum's rules out, and votes on the rest",
}

/** From the upstreams that have no problem: their probes, and their reports. */
export async function reportRules(
  probes: readonly UpstreamProbe[],
  sound: readonly UpstreamReport[],
): Promise<RulesReport | null> {
  const probe =
    probes[
      Math.max(
        0,
        sound.findIndex(({ proofs }) => proofs),
      )
    ]
  const head = probe?.chain.consensus.canonical.head
  if (!probe || !head) return null
  const { rules, unknownForms } = probe.chain.upstreams
  const balance = await probe.call('eth_getBalance', EMPTY_ADDRESS, 'latest')
  const forms = [...unknownForms.seen.keys()]
  const unknown = forms.length > 0 ? `the upstreams show ${forms.join(' and ')} that verirpc does not know` : undefined
  const state = stateVerdict(rules, head, sound, unknown)
  const holdsBalance = balance instanceof Error || balance.assurance === 'proven'
  const verdicts: Record<string, Verdict> = {
    'Blocks, receipts and logs': blockVerdict(rules, head, sound, unknown),
    Balances:
      state[0] === 'proven' && !holdsBalance ? ['agreed', 'this chain does not keep its ether in the accounts'] : state,
    'Nonces, code and storage': state,
    ...callVerdicts(probe.chain.config, evmRulesAt(head, head, rules), state),
  }
  return {
    name: describeChain(rules.chainId) ?? null,
    family: rules.family.name,
    certainty: rules.certainty,
    onUnknownForm: ON_UNKNOWN_FORM[rules.certainty],
    labels: Object.entries(verdicts).map(([part, [assurance, why]]) => ({ part, assurance, why })),
  }
}

function callVerdicts({ calls }: ChainConfig, evm: EvmRules | undefined, state: Verdict): Record<string, Verdict> {
  if (calls === 'local' && evm && state[0] === 'proven')
    return { Calls: ['proven', `run here, by the rules of ${evm.hardfork}`], Traces: ['agreed', 'no root covers them'] }
  const unknown = "the rules of this chain's EVM are not known; hardfork may give them"
  return { 'Calls and traces': ['agreed', calls === 'vote' ? 'calls is set to vote' : evm ? state[1] : unknown] }
}

function blockVerdict(
  rules: ChainRules,
  head: TrustedHeader,
  sound: readonly UpstreamReport[],
  unknown?: string,
): Verdict {
  const { extras, partialVerifier } = rules.family
  if (partialVerifier)
    return ['proven', 'but every 16th block may hold a state sync that no root covers, and is agreed']
  if (sound.some(({ block }) => block?.assurance === 'proven')) {
    const fees = extras ? ", save the rollup's fee fields, which are voted on" : ''
    return ['proven', `recomputed from the header's roots${fees}`]
  }
  const isHashed = coverageOf(head, rules) !== 'nothing'
  return [
    'agreed',
    unknown ??
      (isHashed
        ? "this chain's roots do not cover all that nodes show"
        : "this chain's block hashes cannot be recomputed"),
  ]
}

function stateVerdict(
  rules: ChainRules,
  head: TrustedHeader,
  sound: readonly UpstreamReport[],
  unknown?: string,
): Verdict {
  if (stateCoverageOf(head, rules) === 'nothing') return ['agreed', "verirpc cannot read this chain's state root"]
  if (sound.some(({ proofs }) => proofs)) return ['proven', 'by Merkle proof against the state root']
  return ['agreed', unknown ?? NO_PROOFS]
}
