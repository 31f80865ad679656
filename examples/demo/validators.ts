import { BeaconChain } from '../../test/support/beacon/chain.ts'
import { FakeBeacon } from '../../test/support/beacon/server.ts'
import type { HeaderJson } from '../../test/support/chain.ts'
import { call } from './rpc.ts'

/** In one sync committee period, and further apart than the demo's `maxHeadAge`: the quorum leads until `sign`. */
const CHECKPOINT_SLOT = 8200
const CLOCK_SLOT = 15_800

/** Anvil has no validators, so a sync committee is simulated. Its proofs and BLS signatures are real. */
export interface Validators {
  /** For the `anchor` of verirpc.yaml. */
  readonly variables: Record<string, string>
  /** Signs the node's newest block, and returns its number. */
  sign(): Promise<number>
  stop(): Promise<void>
}

/** The node's newest block is the checkpoint. */
export async function startValidators(nodeUrl: string): Promise<Validators> {
  const chain = new BeaconChain({ clockSlot: CLOCK_SLOT })
  const signAt = async (slot: number): Promise<number> => {
    const block = await call<HeaderJson>(nodeUrl, 'eth_getBlockByNumber', 'latest', false)
    return Number(chain.add(block, slot).execution.number)
  }
  await signAt(CHECKPOINT_SLOT)
  const { genesisTime, genesisValidatorsRoot, forks } = chain.network
  const beacon = await FakeBeacon.start(chain)
  return {
    variables: {
      BEACON_URL: beacon.url,
      CHECKPOINT: chain.checkpoint,
      GENESIS_TIME: String(genesisTime),
      VALIDATORS_ROOT: genesisValidatorsRoot,
      FORK_VERSION: forks[0]?.version ?? '',
    },
    sign: () => signAt(chain.clockSlot - 1),
    stop: () => beacon.close(),
  }
}
