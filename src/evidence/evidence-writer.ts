import type { NodeClient } from '../node/host.ts'
import type { Finding } from '../runtime/status.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Check } from '../verify/errors.ts'
import type { Case } from './case.ts'
import { fileNameOf } from './file-name.ts'
import type { EvidenceFolder } from './folder.ts'
import {
  type Evidence,
  FORMAT,
  FORMAT_VERSION,
  formatEvidence,
  NotEvidence,
  NotShown,
  parseEvidence,
  type Vote,
} from './format.ts'
import { recompute } from './recompute.ts'
import type { Secrets } from './secrets.ts'
import { headerFieldsOf, type Truth, writeTruth } from './truth.ts'

/** Where evidence goes, and what must be kept out of it. All chains share one. */
export interface Registry {
  readonly folder: EvidenceFolder
  readonly secrets: Secrets
}

export interface Accusation extends Pick<Case, 'header' | 'isFinal' | 'calls'> {
  readonly upstream: Upstream
  readonly check: Check
  /** Only for a dissent. */
  readonly vote?: Vote | undefined
  readonly time: string
  readonly count: number
}

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'consensus' | 'log' | 'metrics'>

const KEPT = 20

/** Writes up one chain's accusations. A file is written only if its reader would find that it shows what it claims. */
export class EvidenceWriter {
  /** Newest first. */
  recent: readonly Finding[] = []
  readonly #deps: Deps
  readonly #registry: Registry

  constructor(deps: Deps, registry: Registry) {
    this.#deps = deps
    this.#registry = registry
    for (const result of ['written', 'failed']) deps.metrics.evidence.inc({ chain: deps.config.name, result }, 0)
  }

  /** The file's name, if there is a file. The truth is sought only for a lie that is new. */
  async file(accusation: Accusation, seekTruth: () => Promise<Truth>): Promise<string | undefined> {
    const { folder, secrets } = this.#registry
    const { config, log, metrics } = this.#deps
    const summary = this.#summarize(accusation)
    const name = fileNameOf({ ...summary, calls: accusation.calls as Evidence['calls'] })
    if (await folder.holds(name)) {
      folder.repeat(name, summary)
      return name
    }
    const truth = writeTruth(await seekTruth())
    const calls = secrets.hideInCalls(accusation.calls) as Evidence['calls']
    const evidence: Evidence = {
      ...summary,
      redacted: JSON.stringify(calls) !== JSON.stringify(accusation.calls),
      header: headerFieldsOf(accusation.header),
      calls,
      truth: { ...truth, votedTransactions: secrets.hide(truth.votedTransactions) },
    }
    const { upstream, kind, check, block, time } = evidence
    try {
      evidence.difference = await recompute(parseEvidence(Buffer.from(formatEvidence(evidence))))
    } catch (error) {
      if (!(error instanceof NotShown || error instanceof NotEvidence)) throw error
      log.info({ upstream, block: block.number }, `no evidence was written: ${error.message}`)
      return undefined
    }
    const isWritten = await folder.add(name, evidence)
    metrics.evidence.inc({ chain: config.name, result: isWritten ? 'written' : 'failed' })
    if (!isWritten) return undefined
    const finding = { upstream, kind, check, block: block.number, time, difference: evidence.difference, file: name }
    this.recent = [finding, ...this.recent.filter(({ file }) => file !== name)].slice(0, KEPT)
    log.info({ upstream, file: name }, 'wrote evidence')
    return name
  }

  /** For a lie that came again while its file was being written. */
  repeat(name: string, count: number): void {
    if (count > 0) this.#registry.folder.repeat(name, { count, lastTime: new Date().toISOString() })
  }

  #summarize(accusation: Accusation): Omit<Evidence, 'redacted' | 'header' | 'calls' | 'truth'> {
    const { config, upstreams, consensus } = this.#deps
    const { rules } = upstreams
    const { upstream, check, vote, header, isFinal, time, count } = accusation
    return {
      format: FORMAT,
      version: FORMAT_VERSION,
      kind: vote ? 'dissent' : 'contradiction',
      check,
      difference: null,
      upstream: upstream.name,
      operator: upstream.operator,
      chain: { name: config.name, id: rules.chainId, family: rules.family.name },
      block: { number: header.number, hash: header.hash, finalized: isFinal },
      time,
      lastTime: time,
      count,
      agreedBy: consensus.headers.agreements.on(header, consensus.canonical) ?? null,
      vote,
    }
  }
}
