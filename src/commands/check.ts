import type { ChainConfig, Config } from '../config/config.ts'
import { timeoutsOf } from '../config/timeouts.ts'
import { withDeadline } from '../runtime/request.ts'
import { Candidate } from './check/candidate.ts'
import { conclude } from './check/conclude.ts'
import { examine } from './check/examine.ts'
import type { Report } from './check/report.ts'
import { survey } from './check/survey.ts'

/** Tries each upstream of one chain on its own, and says what they can do together. What takes too long is left blank. */
export function check(config: Config, chain: ChainConfig): Promise<Report> {
  return withDeadline(timeoutsOf(chain).checkCommand, async ({ signal }) => {
    const candidates = chain.upstreams.map((upstream) => new Candidate(config, chain, upstream, signal))
    try {
      const { chainId, commonHeight, standings } = await survey(chain, candidates)
      const rows = await Promise.all(standings.map((standing) => examine(standing, commonHeight)))
      return conclude(chain, chainId, commonHeight, rows)
    } finally {
      await Promise.all(candidates.map((candidate) => candidate.chain.close()))
    }
  })
}
