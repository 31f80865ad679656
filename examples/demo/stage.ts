import { type RpcLog, toHex } from 'viem'
import { startAnvil } from './anvil.ts'
import type { Child } from './child.ts'
import { forgeLogs } from './forge-logs.ts'
import { type Ledger, openLedger } from './ledger.ts'
import { preferPort } from './prefer-port.ts'
import { Relay } from './relay.ts'
import { startValidators, type Validators } from './validators.ts'
import { startVerirpc, type Verirpc } from './verirpc.ts'

/** verirpc fetches from the fastest provider, and the demo wants that to be the liar. */
const HONEST_DELAY_MS = 150

export interface Stage {
  readonly anvil: Child
  readonly ledger: Ledger
  readonly honest: readonly Relay[]
  readonly liar: Relay
  readonly validators: Validators
  readonly verirpc: Verirpc
}

/** One chain, three providers in front of it, and verirpc in front of those. */
export async function setStage(port: number): Promise<Stage> {
  const anvil = await startAnvil('--hardfork', 'osaka')
  const ledger = await openLedger(anvil.url)
  const validators = await startValidators(anvil.url)
  await ledger.mine(['alice', 'bob', 250n], ['bob', 'bridge', 75n], ['carol', 'bridge', 1_200n])
  await ledger.mine(['mallory', 'bridge', 5n], ['alice', 'bridge', 40n])

  const hideCarolEnrichMallory = (log: RpcLog): RpcLog | undefined => {
    const { from, value } = ledger.read(log)
    if (from === 'carol') return undefined
    return from === 'mallory' ? { ...log, data: toHex(value * 1_000_000n, { size: 32 }) } : log
  }
  const first = await Relay.start(anvil.url, { delayMs: HONEST_DELAY_MS })
  const second = await Relay.start(anvil.url, { delayMs: HONEST_DELAY_MS })
  const liar = await Relay.start(anvil.url, { lie: forgeLogs(hideCarolEnrichMallory) })
  const verirpc = await startVerirpc({
    DEMO_PORT: String(await preferPort(port)),
    HONEST_1_URL: first.url,
    HONEST_2_URL: second.url,
    LIAR_URL: liar.url,
    ...validators.variables,
  })
  return { anvil, ledger, honest: [first, second], liar, validators, verirpc }
}
