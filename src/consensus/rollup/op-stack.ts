// The anchor game of an OP Stack chain: the newest that was resolved in its proposer's favour, and has passed the
// delay in which it could be blacklisted. The slots are those of the contracts since Upgrade 16.
import { firstVerified } from '../../quorum/first-verified.ts'
import { askUpstreams } from '../../quorum/hedged-request.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { fromHex, type Hex, keccakHex, toHex, toWord } from '../../runtime/bytes.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { ZERO_HASH } from '../../verify/coverage.ts'
import { Missing } from '../../verify/errors.ts'
import { hashWords, mappingSlot, readAddress, readSlot, type Settled, type SettlementQuery } from './parent-chain.ts'

/** In `OptimismPortal2`. */
const REGISTRY = 62
/** In `AnchorStateRegistry`. */
const ANCHOR_GAME = 2
const BLACKLIST = 5

/** A game is a clone whose arguments follow its code. They start with its creator and its claim. */
const CLONE_START: Hex = '0x36602c57343d527f9e4ac34f21c619cefc926c8bd93b54bf5a39c7ab2127a895'
const ROOT_CLAIM = 118
/** Where the versions of the games keep their extra data: a block number, or what a super root hashes. */
const EXTRA_DATA: readonly number[] = [182, 186, 190]
/** A super root hashes a version byte and a timestamp, and then a chain id and an output root for each chain. */
const SUPER_ROOT = { start: 9, pair: 64 } as const
/** Blocks come at fixed intervals, so the search for a timestamp needs a second step only where the interval changed. */
const SEARCH_STEPS = 8

/** The root is proven. Where to look for its block is only a hint. */
interface Output {
  readonly root: Hex
  readonly numbers: readonly number[]
  readonly timestamp?: number
}

export async function settledOutput(query: SettlementQuery): Promise<Settled> {
  const registry = await readAddress(query, query.contract, REGISTRY)
  if (BigInt(registry) === 0n) throw unusable('anchor.portal is no OptimismPortal of Upgrade 16 or later')
  const game = await readAddress(query, registry, ANCHOR_GAME)
  // Until then the registry has only a root that its owner has set, and that nobody could dispute.
  if (BigInt(game) === 0n) throw unusable('no game has been resolved since its contracts were last upgraded')
  if (BigInt(await readSlot(query, registry, mappingSlot(game, BLACKLIST))) !== 0n)
    throw unusable('its newest resolved game has been blacklisted')
  const blockHash = async (): Promise<Hex> => {
    const code = await query.parent.state.code(query.signed, game, query.request)
    return findBlock(query, outputIn(code, query.rollup.upstreams.chainId as number))
  }
  return { id: game, blockHash }
}

export function outputIn(code: Hex, chainId: number): Output {
  if (!code.startsWith(CLONE_START)) throw unusable('its games have a form that this release does not know')
  const bytes = fromHex(code)
  const wordAt = (at: number): Hex => toHex(bytes, at, at + 32)
  const claim = wordAt(ROOT_CLAIM)
  for (const start of EXTRA_DATA) {
    let root: Hex | undefined
    for (let at = start + SUPER_ROOT.start; at + SUPER_ROOT.pair <= bytes.length; at += SUPER_ROOT.pair) {
      if (wordAt(at) === toWord(chainId)) root = wordAt(at + 32)
      if (root && keccakHex(bytes.subarray(start, at + SUPER_ROOT.pair)) === claim)
        return { root, numbers: [], timestamp: Number(toHex(bytes, start + 1, start + SUPER_ROOT.start)) }
    }
  }
  return { root: claim, numbers: EXTRA_DATA.map((at) => Number(wordAt(at))).filter(Number.isSafeInteger) }
}

/** From Isthmus on, the header has all that an output root hashes: `withdrawalsRoot` is the message passer's root. */
export function outputRootOf({ hash, fields }: BlockHeader): Hex {
  return hashWords(ZERO_HASH, fields.stateRoot, fields.withdrawalsRoot ?? ZERO_HASH, hash)
}

async function findBlock({ rollup, request }: SettlementQuery, { root, numbers, timestamp }: Output): Promise<Hex> {
  const run = async (send: Send, upstream: Upstream): Promise<Hex> => {
    const headerAt = (number: number): Promise<BlockHeader> => rollup.headers.queryAt(number).run(send, upstream)
    const { tip } = upstream
    if (!tip) throw new Missing()
    const heights = timestamp === undefined ? numbers : [await heightAt(timestamp, tip, headerAt)]
    for (const number of heights.filter((each) => each > 0 && each <= tip.number).reverse()) {
      const header = await headerAt(number)
      if (outputRootOf(header) === root) return header.hash
    }
    throw new Missing()
  }
  const query = { topic: 'header', description: 'the settled block', block: root, run } as const
  return (await askUpstreams(rollup.upstreams, query, request, firstVerified)).value
}

/** The last block at or before a time, by interpolation between two headers. */
async function heightAt(
  timestamp: number,
  tip: BlockHeader,
  headerAt: (number: number) => Promise<BlockHeader>,
): Promise<number> {
  let [from, to] = [await headerAt(Math.max(0, tip.number - 64)), tip]
  for (let step = 0; step < SEARCH_STEPS && from.timestamp !== to.timestamp; step++) {
    const blocksPerSecond = (to.number - from.number) / (to.timestamp - from.timestamp)
    const number = to.number + Math.floor((timestamp - to.timestamp) * blocksPerSecond + 1e-6)
    if (number === to.number || number < 0 || number > tip.number) break
    ;[from, to] = [to, await headerAt(number)]
  }
  return to.number
}

function unusable(why: string): Refusal {
  return new Refusal('unverifiable', why)
}
