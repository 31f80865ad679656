// The files under `state.dir`, one a chain. They are a released format: docs/state.md describes it.
import { readFile } from 'node:fs/promises'
import { z } from 'zod'
import { ConfigError } from '../../config/config-error.ts'
import type { SavedState } from '../../consensus/saved-state.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { BlockRef } from '../../verify/block-header.ts'

/** Raised only by a change that an older release would misread. A new key needs none, since unknown keys are kept. */
const VERSION = 1
const FILE_NAME = /^([1-9]\d*)-([a-z][\w.-]*)\.json$/
const ADVICE = 'Restore it, or delete it to forget the finalized block and any halt'

/** A chain's name is safe in a path: the configuration allows only letters, digits and . _ - */
export interface StateOwner {
  readonly chainId: number
  readonly name: string
}

const hash: z.ZodType<Hex> = z.custom<Hex>(
  (text) => typeof text === 'string' && /^0x[\da-f]{64}$/.test(text),
  'expected a block hash',
)
const block: z.ZodType<BlockRef> = z.object({ number: z.int().nonnegative(), hash })
const progress: z.ZodType<SavedState['lightClient']> = z.object({
  checkpoint: hash,
  root: hash,
  slot: z.int().nonnegative(),
})

export function fileNameOf({ chainId, name }: StateOwner): string {
  return `${chainId}-${name}.json`
}

export function ownerOf(fileName: string): StateOwner | undefined {
  const [, chainId, name] = FILE_NAME.exec(fileName) ?? []
  return name ? { chainId: Number(chainId), name } : undefined
}

export function formatState(chainId: number, state: SavedState): string {
  return `${JSON.stringify({ version: VERSION, chainId, ...state }, undefined, 2)}\n`
}

/** Throws a `ConfigError` that names the file and the cause. */
export async function readState(path: string, chainId: number): Promise<SavedState> {
  const problem = (message: string): ConfigError => new ConfigError(path, [{ path: [], message }])
  const json = await readFile(path)
    .then((bytes) => JSON.parse(new TextDecoder().decode(bytes)))
    .catch(({ code }: NodeJS.ErrnoException) => {
      throw problem(code ? `cannot be read (${code})` : `is damaged: it is not JSON. ${ADVICE}`)
    })
  if (json?.version > VERSION)
    throw problem(`is from a newer verirpc: its version is ${json.version}, and this one reads ${VERSION}. Upgrade`)
  const blocks = { finalized: block.optional(), halt: block.optional(), checkpoint: block.optional() }
  const schema = z.looseObject({
    version: z.literal(VERSION),
    chainId: z.literal(chainId),
    ...blocks,
    lightClient: progress.optional(),
  })
  const { data, error } = schema.safeParse(json)
  if (data) return data
  const causes = error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '))
  throw problem(`is damaged: ${causes.join('; ')}. ${ADVICE}`)
}
