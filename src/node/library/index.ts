// `verirpc` in Node. No timer or socket of it holds the process open, so a script ends once it has its answer.
import { setMaxListeners } from 'node:events'
import { setImmediate } from 'node:timers/promises'
import { createClientIn } from '../../library/create-client.ts'
import type { Client, ClientOptions } from '../../library/types.ts'
import type { Platform, Timer } from '../../runtime/platform.ts'
import { portablePlatform } from '../../runtime/portable.ts'
import { unrefNetwork } from './unref-network.ts'

/** Without the server's addon and WASM, which would not survive the bundling of an app. */
const platform: Platform = {
  ...portablePlatform,
  nextTask: () => setImmediate(),
  setTimeout: (callback: () => void, ms: number) => setTimeout(callback, ms).unref(),
  unref: (timer: Timer) => timer.unref(),
  allowManyListeners: (signal: EventTarget) => setMaxListeners(0, signal),
}

export function createClient(options: ClientOptions | readonly string[]): Client {
  return createClientIn({ platform, network: unrefNetwork }, options)
}
