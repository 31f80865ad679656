import { setTimeout as sleep } from 'node:timers/promises'
import { type ChainConfig, type Config, DEFAULT_EVIDENCE_DIR } from '../config/config.ts'
import { openEvidence } from '../evidence/open-evidence.ts'
import type { Recorder } from '../evidence/recorder.ts'
import type { NodeClient } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { withRetries } from '../node/retry.ts'
import { ignoreRefusal, Refusal } from '../quorum/refusal.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Range } from '../verify/block-header.ts'
import { blockChecker, findTruth } from './audit/check-block.ts'
import type { AuditReport } from './audit/format-scores.ts'
import { ReplyFetcher } from './audit/reply-fetcher.ts'
import { Scorecard } from './audit/scorecard.ts'
import { CouldNotRun } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'
import { Progress } from './terminal/progress.ts'

/** Up to the head unless `to` is given. */
type AuditRange = { readonly from: number; readonly to: number | undefined } | { readonly last: number }

/** An audit under way. It keeps nothing of a block but its scores. */
interface AuditState {
  readonly chain: NodeClient
  readonly recorder: Recorder
  readonly fetchers: readonly ReplyFetcher[]
  readonly cards: ReadonlyMap<Upstream, Scorecard>
  readonly unagreed: { count: number; first: string | null }
  audited: number
}

const BLOCKS_AT_ONCE = 8
/** A header, the block, its receipts and its logs. */
const CALLS_PER_BLOCK = 4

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
    const { from, to } = await resolveRange(chain, range, signal)
    const recorder = evidence.recorders[0] as Recorder
    const cards = new Map(chain.upstreams.all.map((upstream) => [upstream, new Scorecard(upstream)]))
    const fetchers = chain.upstreams.all.map((upstream) => new ReplyFetcher(chain, upstream, signal))
    const state = { chain, recorder, fetchers, cards, unagreed: { count: 0, first: null }, audited: 0 }
    // The proxy's own checks may catch a lie too, such as in the vote on a header.
    recorder.onWritten = ({ upstream, header, check }, file): void => {
      if (header.number >= from && header.number <= to)
        cards.get(upstream)?.addFinding({ block: header.number, check, difference: null, file })
    }
    await auditBlocks(state, { from, to }, signal)
    if (!signal.aborted) await evidence.flush()
    const upstreams = [...cards.values()].map(({ score }) => score)
    // The folder's size cap may have taken a file away since.
    for (const finding of upstreams.flatMap(({ findings }) => findings))
      if (finding.file && !(await evidence.folder.holds(finding.file))) finding.file = null
    const scope = { chain: chainConfig.name, chainId: chain.upstreams.rules.chainId, from, to }
    const { audited, unagreed } = state
    return { ...scope, audited, unagreed, interrupted: signal.aborted, evidenceDir, upstreams }
  } finally {
    await chain.close()
    await evidence.flush()
  }
}

async function resolveRange(chain: NodeClient, range: AuditRange, signal: AbortSignal): Promise<Range> {
  const { upstreams, config } = chain
  const { number: head } = await withRetries(chain, signal, (request) => chain.consensus.agreedHead(request), 1)
  const { from, to = head } = 'last' in range ? { from: Math.max(0, head - range.last + 1), to: head } : range
  if (Math.max(from, to) > head)
    throw new CouldNotRun(`block ${Math.max(from, to)} is above the agreed head, block ${head}`)
  await withRetries(chain, signal, (request) => chain.consensus.header('finalized', request), 1).catch(ignoreRefusal)
  // The slowest upstream may not have said yet which chain it is on.
  const awaitChainIds = async (request: RequestContext): Promise<void> => {
    while (!request.aborted && upstreams.all.some(({ chainId, problem }) => chainId === undefined && !problem))
      await sleep(20)
  }
  await withDeadline(config.timeout, awaitChainIds, signal)
  return { from, to }
}

async function auditBlocks(state: AuditState, { from, to }: Range, signal: AbortSignal): Promise<void> {
  const { config, upstreams, consensus } = state.chain
  const wrong = (): number => [...state.cards.values()].reduce((sum, card) => sum + card.wrong, 0)
  const progress = new Progress(to - from + 1, () => `${wrong()} wrong`)
  // No more blocks at once than the lowest rate limit lets through in time.
  const rate = Math.min(...config.upstreams.map(({ rateLimit }) => rateLimit ?? Number.POSITIVE_INFINITY))
  const allowed = Math.floor((rate * upstreams.timeouts.auditBatch) / 1000 / CALLS_PER_BLOCK)
  let next = from
  const work = async (): Promise<void> => {
    while (next <= to && !signal.aborted) {
      consensus.canonical.throwIfHalted()
      await auditBlock(state, next++, signal)
      progress.done = state.audited + state.unagreed.count
    }
  }
  const workers = Array.from({ length: Math.max(1, Math.min(BLOCKS_AT_ONCE, allowed)) }, work)
  await Promise.all(workers).finally(() => progress.end())
}

async function auditBlock(state: AuditState, number: number, signal: AbortSignal): Promise<void> {
  const { chain, recorder, fetchers, cards, unagreed } = state
  const isFinal = chain.consensus.canonical.isFinal(number)
  const header = await withRetries(chain, signal, (request) => chain.consensus.at(number, request)).catch(
    (error: unknown) => ignoreRefusal(error) ?? (error as Refusal),
  )
  if (signal.aborted || (!(header instanceof Refusal) && header?.isSkipped)) return
  if (!header || header instanceof Refusal) {
    unagreed.count++
    unagreed.first ??= header?.message ?? `a reorg took block ${number} away`
    return
  }
  const members = fetchers.filter(({ upstream }) => chain.upstreams.isMember(upstream))
  const fetched = members.map(async (each) => [each.upstream, await each.fetch(header, isFinal)] as const)
  const block = { header, isFinal, replies: new Map(await Promise.all(fetched)) }
  const truth = await findTruth(chain, block, signal)
  if (signal.aborted) return
  const checkUpstream = blockChecker(chain, recorder.secrets, block, truth)
  for (const [upstream, card] of cards) {
    const { faults, unchecked } = await checkUpstream(upstream)
    for (const { check, difference = null, calls, vote } of faults) {
      const reply = { upstream, check, header, isFinal, calls, vote, time: new Date().toISOString(), count: 1 }
      const file = await recorder.write(reply, async () => truth)
      card.addFinding({ block: number, check, difference: recorder.secrets.hide(difference), file: file ?? null })
    }
    card.countBlock(number, unchecked)
  }
  state.audited++
}
