const KEPT = 20

/** Of items that are newest first, 20 in that order. Upstreams take turns, so that none can push out another's. */
export function recentOfEach<T extends { readonly upstream: string }>(items: readonly T[]): T[] {
  const counts = new Map<string, number>()
  const ranked = items.map((item) => {
    const rank = counts.get(item.upstream) ?? 0
    counts.set(item.upstream, rank + 1)
    return { item, rank }
  })
  const kept = new Set(ranked.toSorted((a, b) => a.rank - b.rank).slice(0, Math.max(KEPT, counts.size)))
  return ranked.flatMap((each) => (kept.has(each) ? each.item : []))
}
