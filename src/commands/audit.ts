import { setTimeout as sleep } from 'node:timers/promises'
import { type ChainConfig, type Config, DEFAULT_EVIDENCE_DIR } from '../config/config.ts'
import { openEvidence } from '../evidence/open-evidence.ts'
import type { Recorder } from '../evidence/recorder.ts'
import type { NodeClient } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { withRetries } from '../node/retry.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { withDeadline } from '../runtime/request.ts'
import type { AuditReport } from './audit/format-scores.ts'
import { Run } from './audit/run.ts'
import type { AuditFinding } from './audit/scorecard.ts'
import { CouldNotRun } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'

/** Up to the head unless `to` is given. */
export type AuditRange = { readonly from: number; readonly to: number | undefined } | { readonly last: number }

/** Asks every upstream about every block of the range. When `signal` aborts, reports on the blocks finished so far. */
export async function audit(
  config: Config,
  chainConfig: ChainConfig,
  range: AuditRange,
  signal: AbortSignal,
): Promise<AuditReport> {
  const chain = openChainAlone(config, chainConfig)
  const evidenceDir = config.evidence.dir ?? DEFAULT_EVIDENCE_DIR
  const evidence = openEvidence(evidenceDir, config, [chain], createLogger('warn', process.stderr))
  try {
    chain.start()
    const { from, to } = await settleRange(chain, range, signal)
    const recorder = evidence.recorders[0] as Recorder
    const run = new Run(chain, evidence.secrets, recorder.writer, signal)
    recorder.onFiled = ({ upstream, header, check }, file): void => {
      if (header.number >= from && header.number <= to)
        run.cards.get(upstream)?.found({ block: header.number, check, difference: null, file })
    }
    await run.over(from, to)
    if (!signal.aborted) await evidence.flush()
    const { audited, unagreed } = run
    // The folder's size cap may have taken a file away since.
    const withFile = async (finding: AuditFinding): Promise<AuditFinding> =>
      finding.file && (await evidence.folder.holds(finding.file)) ? finding : { ...finding, file: null }
    const upstreams = await Promise.all(
      [...run.cards.values()].map(async ({ score }) => ({
        ...score,
        findings: await Promise.all(score.findings.map(withFile)),
      })),
    )
    return {
      chain: chainConfig.name,
      chainId: chain.upstreams.rules.chainId,
      from,
      to,
      audited,
      unagreed,
      interrupted: signal.aborted,
      evidenceDir,
      upstreams,
    }
  } finally {
    await chain.close()
    await evidence.flush()
  }
}

async function settleRange(
  chain: NodeClient,
  range: AuditRange,
  signal: AbortSignal,
): Promise<{ from: number; to: number }> {
  const { upstreams, config } = chain
  const { number: head } = await withRetries(chain, signal, (request) => chain.consensus.agreedHead(request), 1)
  const { from, to = head } = 'last' in range ? { from: Math.max(0, head - range.last + 1), to: head } : range
  if (Math.max(from, to) > head)
    throw new CouldNotRun(`block ${Math.max(from, to)} is above the agreed head, block ${head}`)
  await withRetries(chain, signal, (request) => chain.consensus.header('finalized', request), 1).catch(ignoreRefusal)
  // The slowest may not have said yet which chain it is on.
  await withDeadline(
    config.timeout,
    async (request) => {
      while (!request.aborted && upstreams.all.some(({ chainId, problem }) => chainId === undefined && !problem))
        await sleep(20)
    },
    signal,
  )
  return { from, to }
}
