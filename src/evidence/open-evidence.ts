import type { Config } from '../config/config.ts'
import type { NodeClient } from '../node/host.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { EvidenceFolder } from './folder.ts'
import { Recorder } from './recorder.ts'
import { Secrets } from './secrets.ts'

export interface OpenEvidence {
  readonly folder: EvidenceFolder
  readonly secrets: Secrets
  /** One for each chain. */
  readonly recorders: readonly Recorder[]
  /** Resolves once every lie caught so far is on disk. */
  flush(): Promise<void>
}

/** From now on, the lies caught on these chains are written to `dir`. */
export function openEvidence(dir: string, config: Config, chains: readonly NodeClient[], log: Logger): OpenEvidence {
  const folder = new EvidenceFolder(dir, config.evidence.maxSize, log)
  const secrets = new Secrets()
  secrets.learn(config)
  const recorders = chains.map((chain) => {
    const recorder = new Recorder(chain, folder, secrets)
    chain.observeFaults(recorder)
    return recorder
  })
  const flush = async (): Promise<void> => {
    await Promise.all(recorders.map((recorder) => recorder.settled()))
    await folder.flush()
  }
  return { folder, secrets, recorders, flush }
}
