import { join } from 'node:path'
import { LRUCache } from 'lru-cache'
import type { ArchiveConfig } from '../../config/config.ts'
import type { NodeClient } from '../../node/host.ts'
import { BoundedHttp } from './bounded-http.ts'
import type { ArchiveCopy } from './copy.ts'
import { FolderCopy } from './folder-copy.ts'
import { HttpCopy } from './http-copy.ts'
import type { RangeCache } from './remote-file.ts'

/** A chain's copies: that of `dir` or `url`, and then the mirrors. The chain id must be known, since it names the folder. */
export type CopiesOf = (chain: Pick<NodeClient, 'upstreams' | 'closing'>) => ArchiveCopy[]

const PRIMARY = 'archive.url'
/** These name 700,000 and 100,000 chunks. A manifest is parsed on the main thread. */
const MAX_MANIFEST: number = 32 * 1024 * 1024
const MAX_MIRROR_MANIFEST: number = 5 * 1024 * 1024

export async function openCopies({ dir, url, endpoint, mirrors, cacheSize }: ArchiveConfig): Promise<CopiesOf> {
  const remotes = mirrors.map((mirror, index) => ({ name: `archive.mirrors[${index}]`, url: mirror }))
  if (url) remotes.unshift({ name: PRIMARY, url })
  // The S3 client is slow to load.
  const s3 = remotes.some(({ url }) => url.startsWith('s3:')) ? await import('./bucket-copy.ts') : undefined
  const cache: RangeCache = new LRUCache({ maxSize: cacheSize })
  return ({ upstreams: { rules, timeouts }, closing }) => [
    ...(dir ? [new FolderCopy(join(dir, String(rules.chainId)))] : []),
    ...remotes.map(({ name, url }): ArchiveCopy => {
      const folder = new URL(url)
      folder.pathname = `${folder.pathname.replace(/\/$/, '')}/${rules.chainId}/`
      const http = new BoundedHttp(timeouts.request, name === PRIMARY ? MAX_MANIFEST : MAX_MIRROR_MANIFEST, closing)
      return s3 && folder.protocol === 's3:'
        ? new s3.BucketCopy(name, folder, endpoint, http, cache)
        : new HttpCopy(name, folder, http, cache)
    }),
  ]
}
