import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import type { ChainStatus } from '../../src/runtime/status.ts'
import { type Child, startChild } from './child.ts'

const CLI: string = fileURLToPath(new URL('../../dist/commands/cli.js', import.meta.url))
const CONFIG: string = fileURLToPath(new URL('verirpc.yaml', import.meta.url))
const PATIENCE_MS = 20_000

export interface CaughtLie {
  readonly upstream: string
  readonly block: number | string
  readonly check: string
}

export interface Verirpc extends Child {
  /** From its log; the list grows as it runs. */
  readonly caught: readonly CaughtLie[]
  becomes(what: string, holds: (status: ChainStatus) => boolean): Promise<ChainStatus>
}

/** The built command, as a user would start it. */
export async function startVerirpc(variables: Record<string, string>): Promise<Verirpc> {
  const caught: CaughtLie[] = []
  const onLine = (line: string): string | undefined => {
    const entry = JSON.parse(line)
    if (entry.check) caught.push(entry)
    return entry.msg === 'listening' ? entry.url : undefined
  }
  const child = await startChild([process.execPath, CLI, '--config', CONFIG], onLine, { ...process.env, ...variables })
  const becomes: Verirpc['becomes'] = async (what, holds) => {
    const deadline = performance.now() + PATIENCE_MS
    while (performance.now() < deadline) {
      const { chains } = (await (await fetch(`${child.url}/status`)).json()) as { chains: [ChainStatus] }
      if (holds(chains[0])) return chains[0]
      await sleep(50)
    }
    throw new Error(`verirpc did not become ${what}`)
  }
  return { ...child, caught, becomes }
}
