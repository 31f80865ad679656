import type { Valkey } from 'iovalkey'

/** A range of hash slots, with the `host:port` of its primary and then of its replicas. */
export interface SlotRange {
  readonly first: number
  readonly last: number
  readonly addresses: readonly [string, ...string[]]
}

const LAST_SLOT = 16_383
/** About the most that Valkey is built for. Each node costs a socket, so a false reply must not name any number. */
const MAX_NODES = 1000

export function allSlotsAt(address: string): SlotRange[] {
  return [{ first: 0, last: LAST_SLOT, addresses: [address] }]
}

export async function askSentinel(client: Valkey, name: string): Promise<SlotRange[]> {
  const reply = await client.call('sentinel', 'get-master-addr-by-name', name)
  return reply === null ? [] : allSlotsAt(addressOf(reply, client))
}

export async function askCluster(client: Valkey): Promise<SlotRange[]> {
  const ranges = (await client.cluster('SLOTS')).map(
    ([first, last, primary, ...replicas]): SlotRange => ({
      first: Number(first),
      last: Number(last),
      addresses: [addressOf(primary, client), ...replicas.map((replica) => addressOf(replica, client))],
    }),
  )
  if (new Set(ranges.flatMap(({ addresses }) => addresses)).size > MAX_NODES) throw new RangeError('GARBLED')
  return ranges
}

/** A node that does not know its own host gives none, which means the host that was asked. */
function addressOf(node: unknown, { options }: Valkey): string {
  const [host, port] = Array.isArray(node) ? node : []
  const address = `${host || options.host}:${port}`
  if (!/^[\w.:%?-]{1,255}:\d{1,5}$/.test(address) || port > 65_535) throw new RangeError('GARBLED')
  return address
}
