import type { NodeClient } from '../node/host.ts'
import { RequestContext } from '../runtime/request.ts'
import type { Archive } from './archive.ts'
import { checkContents, checkFiles } from './format/inspect.ts'
import { BadChunk, type ChunkName } from './format/layout.ts'
import { OF_ANOTHER_CHAIN } from './links.ts'

export type ChunkState =
  | { readonly state: 'sound' | 'unlinked' }
  /** With `isHidden`, the checksums do not show it. */
  | { readonly state: 'bad'; readonly problem: string; readonly isHidden: boolean }

export const UNLINKED = 'no quorum has its last block or one that it leads to'

/** With `onBlock`, every block is rebuilt and every byte checked. */
export async function checkChunk(
  { upstreams: { rules }, consensus: { canonical, history } }: NodeClient,
  chunk: ChunkName,
  signal: AbortSignal,
  onBlock?: () => void,
): Promise<ChunkState> {
  const { catalog, links, health } = (history as Archive).parts
  const reader = catalog.reader(chunk)
  let isHidden = false
  try {
    await checkFiles(reader)
    const isLinked = !!(await links.headersOf(chunk, RequestContext.until(signal)))
    if (!isLinked && health.hasBadHeaders(chunk)) throw new BadChunk(health.problemOf(chunk))
    // Its end may be above this chain's head, as after a development node was started anew.
    const { number = -1, hash } = canonical.finalized ?? {}
    const holdsFinalized = number >= chunk.from && number <= chunk.to
    if (holdsFinalized && (await reader.headers()).header(number).hash !== hash) throw new BadChunk(OF_ANOTHER_CHAIN)
    isHidden = true
    for await (const _ of onBlock ? checkContents(reader, rules) : []) {
      if (signal.aborted) break
      onBlock?.()
    }
    return { state: isLinked ? 'sound' : 'unlinked' }
  } catch (error) {
    if (!(error instanceof BadChunk)) throw error
    return { state: 'bad', problem: error.message, isHidden }
  }
}
