// The light client's progress in the app's storage. The key and the value are a released format.
import type { SavedState, StateStore } from '../consensus/saved-state.ts'
import { waitAtMost } from '../runtime/request.ts'
import type { Logger } from '../runtime/telemetry.ts'
import type { ClientStorage } from './types.ts'

const VERSION = 1
const ROOT = /^0x[\da-f]{64}$/

/**
 * A storage that fails costs only a catch-up from `anchor.checkpoint`. A halt is not kept, since a page's visitor could
 * not clear it.
 */
export async function openStorage(
  storage: ClientStorage,
  chainId: number,
  waitMs: number,
  log: Logger,
): Promise<StateStore> {
  const key = `verirpc.${VERSION}.${chainId}`
  const read = async (): Promise<SavedState> => {
    const text = await storage.getItem(key)
    if (text === null || text === undefined) return {}
    const { checkpoint, root, slot } = JSON.parse(text)
    if (![checkpoint, root].every((each) => typeof each === 'string' && ROOT.test(each)) || !Number.isSafeInteger(slot))
      throw new SyntaxError()
    return { lightClient: { checkpoint, root, slot } }
  }
  const saved = await waitAtMost(read(), waitMs).catch(() => undefined)
  if (!saved) log.error(`${key} could not be read from storage, so the light client starts from anchor.checkpoint`)
  const write = async (value: string): Promise<unknown> => storage.setItem(key, value)
  return {
    load: (): SavedState => saved ?? {},
    save({ lightClient }: SavedState): void {
      if (lightClient)
        write(JSON.stringify(lightClient)).catch(() => log.error(`${key} could not be written to storage`))
    },
  }
}
