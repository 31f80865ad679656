import { access, constants, type FileHandle, readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { ConfigError } from '../../config/config-error.ts'
import type { SavedState, StateStore } from '../../consensus/saved-state.ts'
import { lockForWriting } from '../files.ts'
import type { NodeClient } from '../host.ts'
import { fileNameOf, ownerOf, readState, type StateOwner } from './format.ts'
import { StateFile } from './state-file.ts'

type Found = StateOwner & { readonly path: string; readonly state: SavedState }

/** Locks the folder, and gives each chain its file. Throws a `ConfigError` rather than start without what was saved. */
export async function openState(dir: string, chains: readonly NodeClient[]): Promise<{ close(): Promise<void> }> {
  const lock = await lockFolder(dir)
  const files: StateFile[] = []
  const close = async (): Promise<void> => {
    await Promise.all(files.map((file) => file.close()))
    await lock.close()
  }
  try {
    const found = await readFolder(dir)
    for (const chain of chains) chain.upstreams.chainId ??= savedChainId(dir, chain, found)
    const isOwn = ({ name, chainId }: Found, { config, upstreams }: NodeClient): boolean =>
      name === config.name && chainId === upstreams.chainId
    const unowned = new Set(found.filter((file) => !chains.some((chain) => isOwn(file, chain))))
    for (const chain of chains) {
      const own = found.find((file) => isOwn(file, chain))
      chain.consensus.canonical.store = storeOf(dir, chain, own, unowned, files)
    }
  } catch (error) {
    await close()
    throw error
  }
  return { close }
}

/** A chain without a file of its own takes over an unowned one of its chain id: it has been renamed. */
function storeOf(
  dir: string,
  chain: NodeClient,
  own: Found | undefined,
  unowned: Set<Found>,
  files: StateFile[],
): StateStore {
  const { name } = chain.config
  let file: StateFile | undefined
  return {
    haltLastsUntil: 'a restart with a new checkpoint, or without its file in state.dir',
    load(chainId: number): SavedState {
      const candidates = own ? [] : [...unowned].filter((each) => each.chainId === chainId)
      const former = candidates.find(({ state }) => state.halt) ?? candidates[0]
      if (former) unowned.delete(former)
      const { state = {} } = own ?? former ?? {}
      const path = join(dir, fileNameOf({ chainId, name }))
      file = new StateFile(chain, path, state, former?.path)
      files.push(file)
      chain.log.info({ file: path, finalized: state.finalized?.number }, 'keeping the state')
      return state
    },
    save: (changes: SavedState): void => file?.save(changes),
  }
}

/** A chain stays on the id that it was saved with, or a quorum could escape its state by reporting another. */
function savedChainId(dir: string, { config }: NodeClient, found: readonly Found[]): number | undefined {
  const ids = found.filter(({ name }) => name === config.name).map(({ chainId }) => chainId)
  if (ids.length > 1)
    throw folderError(dir, `has ${config.name} under the chain ids ${ids.join(', ')}; set its chainId`)
  return ids[0]
}

async function lockFolder(dir: string): Promise<FileHandle> {
  const unwritable = ({ code }: NodeJS.ErrnoException): never => {
    throw folderError(dir, `is not a folder that this user can write to (${code})`)
  }
  const lock = await lockForWriting(dir).catch(unwritable)
  if (!lock) throw folderError(dir, 'is in use by another verirpc; give each process a folder of its own')
  // The lock file may be left from when the folder could be written.
  await access(dir, constants.R_OK | constants.W_OK).catch(unwritable)
  return lock
}

async function readFolder(dir: string): Promise<Found[]> {
  const owners = (await readdir(dir)).flatMap((fileName) => ownerOf(fileName) ?? [])
  const read = async (owner: StateOwner): Promise<Found> => {
    const path = join(dir, fileNameOf(owner))
    return { ...owner, path, state: await readState(path, owner.chainId) }
  }
  return Promise.all(owners.map(read))
}

function folderError(dir: string, message: string): ConfigError {
  return new ConfigError('state.dir', [{ path: [], message: `${dir} ${message}` }])
}
