import { type Evidence, NotEvidence, NotShown, readEvidence } from '../evidence/format.ts'
import { caveatsOn, recompute } from '../evidence/recompute.ts'
import { type CommandResult, CouldNotRun, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { counted, printable } from './terminal/text.ts'

export async function verifyEvidence(path: string): Promise<CommandResult> {
  try {
    const evidence = await readEvidence(path)
    const difference = await recompute(evidence)
    if (difference !== evidence.difference)
      throw new NotShown('the difference that it states is not the one that it holds')
    return { text: explain(evidence).map(printable).join('\n'), code: EXIT_OK }
  } catch (error) {
    if (error instanceof NotEvidence) throw new CouldNotRun(printable(`${path}: ${error.message}`))
    if (!(error instanceof NotShown)) throw error
    return { text: printable(`The file does not show what it claims: ${error.message}.`), code: EXIT_FINDING }
  }
}

function explain(evidence: Evidence): string[] {
  const { kind, check, upstream, operator, chain, block, calls, difference, agreedBy, count, time, lastTime, vote } =
    evidence
  const methods = [...new Set(calls.map(({ request }) => request.method))].join(' and ')
  const inVote = agreedBy?.block === block.number ? '' : `, in the vote on block ${agreedBy?.block}`
  const facts = {
    Upstream: `${upstream}, run by ${operator}`,
    Chain: `${chain.name} (id ${chain.id})`,
    Block: `${block.number} ${block.hash}`,
    'Agreed by': agreedBy && `${agreedBy.operators.join(', ')}${inVote}`,
    Seen: count > 1 ? `${counted(count, 'time')}, from ${time} to ${lastTime}` : time,
    Difference: difference,
  }
  const line = (name: string, fact: string): string => `  ${name.padEnd(12)}${fact}`
  return [
    kind === 'contradiction'
      ? `The file shows a contradiction: the reply of ${upstream} to ${methods} fails the ${check} check.`
      : `The file shows a dissent: the answer of ${upstream} to ${methods} was outvoted.`,
    '',
    ...Object.entries(facts).flatMap(([name, fact]) => (fact ? line(name, fact) : [])),
    ...(vote?.answers.map((each) => line('Answer', `${each.hash} ${each.upstream} (${each.operator})`)) ?? []),
    '',
    'What it cannot show:',
    calls.some(({ attestation }) => attestation)
      ? '- Who sent it. It came with an attestation, which `verirpc attest verify` checks.'
      : '- Providers do not sign their replies. Who sent this one, and when, is the word of whoever made the file.',
    `- That this header is the real one. Compare the hash of block ${block.number} with a source that you trust.`,
    ...caveatsOn(evidence).map((caveat) => `- ${caveat}`),
  ]
}
