import type { Upstream } from '../upstream/upstream.ts'

/** Anything that one upstream said. */
export interface FromUpstream {
  readonly upstream: Upstream
}

export function countOperators(voters: readonly (Upstream | FromUpstream)[]): number {
  return new Set(voters.map((each) => ('upstream' in each ? each.upstream : each).operator)).size
}

/** An operator has one vote, and abstains if its upstreams contradict each other. Returns the votes that count. */
export function withoutAbstentions<V extends FromUpstream>(
  votes: readonly V[],
  conflict: (a: V, b: V) => boolean,
): V[] {
  const isSibling = (a: V, b: V): boolean => a !== b && a.upstream.operator === b.upstream.operator
  return votes.filter((vote) => !votes.some((other) => isSibling(vote, other) && conflict(vote, other)))
}
