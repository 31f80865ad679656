import { setImmediate } from 'node:timers/promises'
import { LRUCache } from 'lru-cache'
import { attestationSchema } from '../attest/format.ts'
import { receiptFetcher } from '../execution/fetch-receipts.ts'
import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import type { Hex } from '../runtime/bytes.ts'
import { recentOfEach } from '../runtime/recent.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Finding } from '../runtime/status.ts'
import type { QuerySubject } from '../upstream/query-subject.ts'
import { type Exchange, exchangesIn, type Send, sizeOfTranscript, type Transcript } from '../upstream/send.ts'
import type { FaultObserver, FaultReport, Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { Check } from '../verify/errors.ts'
import { opaque } from '../verify/families/opaque.ts'
import { type CheckInput, callsTo, type Truth } from './checks/input.ts'
import { findDissent, namesBlock, voterOf } from './dissent.ts'
import { type EvidenceFolder, fileNameOf } from './folder.ts'
import {
  type Evidence,
  type EvidenceSummary,
  FORMAT_KEYS,
  formatEvidence,
  NotEvidence,
  NotShown,
  parseEvidence,
  type RecordedVote,
} from './format.ts'
import { recompute } from './recompute.ts'
import type { Secrets } from './secrets.ts'
import { gatherTruth, headerFieldsOf, writeTruth } from './truth.ts'

/** Senders and hashes are checked only once an answer needs them, so accepted replies are kept a while. */
const ACCEPTED_BYTES: number = 16 * 1024 * 1024
/** For each upstream, since every pending report holds a reply in memory. */
const MAX_PENDING = 32
/** Fetching the true data can catch further lies, so a report that left no file is ignored for this long. */
const UNPROVEN_MS = 10_000

/** What one upstream sent about a block, and the check that it failed. */
export interface FalseReply extends Pick<CheckInput, 'header' | 'isFinal' | 'calls'> {
  readonly upstream: Upstream
  readonly check: Check
  /** Only for a dissent. */
  readonly vote?: RecordedVote | undefined
  readonly time: string
  readonly count: number
}

interface PendingReport {
  readonly upstream: Upstream
  count: number
  done?: Promise<void>
}

/** Turns the lies that the proxy catches into evidence files, in the background: no client waits for it. */
export class Recorder implements FaultObserver {
  onWritten: ((reply: FalseReply, file: string) => void) | undefined
  findings: readonly Finding[] = []
  readonly secrets: Secrets
  readonly #folder: EvidenceFolder
  readonly #chain: NodeClient
  readonly #accepted = new LRUCache<string, Transcript>({ maxSize: ACCEPTED_BYTES, sizeCalculation: sizeOfTranscript })
  readonly #pending = new Map<string, PendingReport>()
  readonly #unproven = new LRUCache<string, true>({ max: 1024, ttl: UNPROVEN_MS })

  constructor(chain: NodeClient, folder: EvidenceFolder, secrets: Secrets) {
    this.#chain = chain
    this.#folder = folder
    this.secrets = secrets
    for (const result of ['written', 'failed']) chain.metrics.evidence.inc({ chain: chain.config.name, result }, 0)
  }

  onAccepted(upstream: Upstream, subject: QuerySubject): void {
    if (!subject.header || (subject.topic !== 'body' && subject.topic !== 'receipts')) return
    this.#accepted.set(keyOf(upstream, subject), subject.transcripts?.get(upstream.name))
  }

  onFault(report: FaultReport): void {
    const { upstream, check, block, subject } = report
    const { log, metrics, config, closing } = this.#chain
    const key = JSON.stringify([keyOf(upstream, subject), check, block, upstream.exchangesOn(subject)[0]?.request])
    const same = this.#pending.get(key)
    if (same) same.count++
    if (same || this.#unproven.has(key)) return
    if ([...this.#pending.values()].filter((each) => each.upstream === upstream).length >= MAX_PENDING) {
      metrics.evidence.inc({ chain: config.name, result: 'failed' })
      const problem = 'lies come faster than they can be written'
      log.warn({ upstream: upstream.name, block }, `could not write evidence: ${problem}`)
      return
    }
    const pending: PendingReport = { upstream, count: 1 }
    this.#pending.set(key, pending)
    pending.done = withDeadline(config.timeout, (request) => this.#record(report, pending, request), closing)
      .then((file) => void (file || this.#unproven.set(key, true)))
      .catch((error: unknown) => log.error({ err: error }, 'could not write evidence'))
      .finally(() => this.#pending.delete(key))
  }

  /** Resolves once every report so far has been written or dropped. */
  async settled(): Promise<void> {
    await Promise.all([...this.#pending.values()].map(({ done }) => done))
  }

  /**
   * Writes a file only if it passes the offline check that its reader will run. Resolves with its name, if there is a
   * file. `getTruth` is not called for a dissent or a repeat.
   */
  async write(reply: FalseReply, getTruth: () => Promise<Truth>): Promise<string | undefined> {
    const { config, log, metrics } = this.#chain
    const summary = this.#summarize(reply)
    const sent = reply.calls.map((call) => ({
      ...call,
      attestation: attestationSchema.safeParse(call.attestation).data,
    }))
    const name = fileNameOf(summary, sent)
    if (await this.#folder.holds(name)) {
      this.#folder.repeat(name, summary)
      return name
    }
    const truth = writeTruth(reply.vote ? {} : await getTruth())
    const calls = this.secrets.hideInCalls(sent) as Evidence['calls']
    const evidence: Evidence = {
      ...summary,
      redacted: JSON.stringify(calls) !== JSON.stringify(sent),
      header: headerFieldsOf(reply.header),
      calls,
      truth: { ...truth, votedTransactions: this.secrets.hide(truth.votedTransactions) },
    }
    const { upstream, kind, check, block, time } = evidence
    try {
      evidence.difference = await recompute(parseEvidence(Buffer.from(formatEvidence(evidence))))
    } catch (error) {
      if (!(error instanceof NotShown || error instanceof NotEvidence)) throw error
      log.info({ upstream, block: block.number }, `no evidence was written: ${error.message}`)
      return undefined
    }
    const isWritten = await this.#folder.add(name, evidence)
    metrics.evidence.inc({ chain: config.name, result: isWritten ? 'written' : 'failed' })
    if (!isWritten) return undefined
    const finding = { upstream, kind, check, block: block.number, time, difference: evidence.difference, file: name }
    this.findings = recentOfEach([finding, ...this.findings.filter(({ file }) => file !== name)])
    log.info({ upstream, file: name }, 'wrote evidence')
    return name
  }

  async #record(report: FaultReport, pending: PendingReport, request: RequestContext): Promise<string | undefined> {
    const { upstream, check, subject } = report
    const { upstreams, consensus } = this.#chain
    const time = new Date().toISOString()
    const exchanges = upstreams.all.map((each) => [each, each.exchangesOn(subject)] as const)
    // Read before any wait: a block that becomes final later may have had a fork when the reply was sent.
    const finalHeight = consensus.canonical.finalized?.number ?? -1
    const recorded = upstream.exchangesOn(subject)
    const calls = recorded.length > 0 ? recorded : await this.#acceptedCalls(upstream, subject, request)
    const header = subject.header ?? (await this.#headerAt(heightOf(report, calls), request))
    if (!header || calls.length === 0 || (check === 'signedChain' && header.basis !== 'consensus')) return undefined
    const input = { header, calls, isFinal: header.number <= finalHeight }
    let vote: RecordedVote | undefined
    if (report.vote) {
      // Lets the client's answer go out before the replies are compared.
      await setImmediate()
      if (!namesBlock(input)) return undefined
      const voters = exchanges.map(([each, own]) => voterOf(each, own, this.secrets))
      vote = findDissent(upstream.name, { ...report.vote, quorum: upstreams.quorum, voters })
      if (!vote) return undefined
    }
    const reply = { ...input, upstream, check, vote, time, count: pending.count }
    const file = await this.write(reply, () => gatherTruth(this.#chain, input, request))
    if (!file) return undefined
    // The same lie may have come again while its file was being written.
    const count = pending.count - reply.count
    if (count > 0) this.#folder.repeat(file, { count, lastTime: new Date().toISOString() })
    this.onWritten?.(reply, file)
    return file
  }

  /** The calls behind a reply that was accepted earlier. If they are forgotten, the upstream is asked again. */
  async #acceptedCalls(upstream: Upstream, subject: QuerySubject, request: RequestContext): Promise<Exchange[]> {
    const { header, topic } = subject
    const kept = this.#accepted.get(keyOf(upstream, subject))
    if (kept || !header) return exchangesIn(kept)
    const hashes = async (): Promise<readonly Hex[]> =>
      (await this.#chain.execution.blocks.transactionHashes(header, request)).value
    const fetchReceipts = receiptFetcher(header, hashes, () => {})
    const run = (send: Send): Promise<unknown> =>
      topic === 'body' ? send('eth_getBlockByHash', header.hash, true) : fetchReceipts(send, upstream)
    const query: UpstreamQuery<unknown> = { topic, description: 'evidence', block: header.number, run }
    // The receipts may need the body, which may be refused.
    await upstream.ask(query, request).catch(ignoreRefusal)
    return upstream.exchangesOn(query)
  }

  /** The agreed block at this height. If there is none, the head. */
  async #headerAt(number: number, request: RequestContext): Promise<TrustedHeader | undefined> {
    const { canonical, head, heights } = this.#chain.consensus
    const before = canonical.head
    // Not `consensus.at`, which counts as use: a liar would keep an idle chain polling.
    if (before && number === before.number + 1)
      await withDeadline(this.#chain.upstreams.timeouts.attempt, (step) => head.movedFrom(before, step), request)
    const isAgreed = canonical.head && Number.isInteger(number) && number >= 0 && number <= canonical.head.number
    return (isAgreed ? await heights.at(number, request).catch(ignoreRefusal) : undefined) ?? canonical.head
  }

  #summarize({ upstream, check, vote, header, isFinal, time, count }: FalseReply): EvidenceSummary {
    const { config, upstreams, consensus } = this.#chain
    const { rules } = upstreams
    // A header that was voted on for its form cannot be held to its hash, as on an opaque chain.
    const family = header.encoded || rules.family.coverageOf(header.number) === 'nothing' ? rules.family : opaque
    return {
      ...FORMAT_KEYS,
      kind: vote ? 'dissent' : 'contradiction',
      check,
      difference: null,
      upstream: upstream.name,
      operator: upstream.operator,
      chain: { name: config.name, id: rules.chainId, family: family.name },
      block: { number: header.number, hash: header.hash, finalized: isFinal },
      time,
      lastTime: time,
      count,
      agreedBy: consensus.headers.agreements.on(header, consensus.canonical) ?? null,
      vote,
    }
  }
}

/** The height that was asked for, or else the one in the reply. NaN if there is neither. */
function heightOf({ block }: FaultReport, calls: readonly Exchange[]): number {
  const reply = callsTo(calls, 'eth_getBlockByNumber', 'eth_getBlockByHash')[0]?.reply ?? {}
  return typeof block === 'number' ? block : Number('result' in reply ? Object(reply.result).number : undefined)
}

function keyOf({ name }: Upstream, { topic, header }: QuerySubject): string {
  return `${name} ${topic} ${header?.hash}`
}
