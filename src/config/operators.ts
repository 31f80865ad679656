import { getDomain } from 'tldts'
import type { ChainConfig, UpstreamConfig } from './config.ts'

/** Who runs a URL, as far as the URL shows: its registrable domain, or else its host and port. */
export function operatorOf(url: string): string {
  const { hostname, port, protocol } = new URL(url)
  const host = hostname === 'localhost' ? '127.0.0.1' : hostname
  return getDomain(host) ?? `${host}:${port || (['https:', 'wss:'].includes(protocol) ? 443 : 80)}`
}

export function operatorsOf(upstreams: readonly Pick<UpstreamConfig, 'operator'>[]): string[] {
  return [...new Set(upstreams.map(({ operator }) => operator))]
}

export function majorityOf(operators: number): number {
  return Math.floor(operators / 2) + 1
}

/** What a valid configuration still leaves unprotected. */
export function warningsAbout(chain: ChainConfig): string[] {
  if (trustsNobody(chain)) return []
  const { quorum, upstreams, minBasis } = chain
  const operators = operatorsOf(upstreams).length
  const warnings: string[] = []
  if (quorum === 1 && minBasis === 'consensus') {
    warnings.push("quorum is 1: what is agreed is one operator's word. Set minAssurance to proven to have it refused")
  } else if (quorum === 1) {
    warnings.push('quorum is 1: no protection against a forged block, since one operator alone decides which is real')
  } else if (quorum < majorityOf(operators)) {
    const risk = `any ${quorum} of them can forge a block`
    warnings.push(`quorum ${quorum} is not a majority of ${operators} operators: ${risk}`)
  }
  if (quorum === operators) {
    warnings.push(`the quorum needs every operator (${operators}): while one is down or lying, requests are refused`)
  }
  for (const domain of new Set(upstreams.map(({ url }) => operatorOf(url)))) {
    const voters = operatorsOf(upstreams.filter(({ url }) => operatorOf(url) === domain))
    if (voters.length > 1) warnings.push(`${voters.join(', ')} have a vote each, but are all reached through ${domain}`)
  }
  return warnings
}

/** Then no answer rests on a vote, and one operator is enough. */
export function trustsNobody({ minBasis, minAssurance }: Pick<ChainConfig, 'minBasis' | 'minAssurance'>): boolean {
  return minBasis === 'consensus' && minAssurance === 'proven'
}
