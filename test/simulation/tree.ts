// The blocks that all schedules share, since making one is slow: a trunk, and branches that leave it at any height.
// A block depends only on its place, so a seed replays alike whichever schedules ran before it.
import { addressOf, hashOf, type MadeBlock, makeBlock, type TransactionSpec } from '../support/chain.ts'
import { Random } from './random.ts'

export const CONTRACTS = [addressOf('token'), addressOf('bridge')] as const

export interface Branch {
  readonly kind: 'trunk' | 'side' | 'forged'
  /** The last height that it shares with the trunk. */
  readonly fork: number
}

export interface Block {
  readonly number: number
  readonly hash: string
  readonly branch: Branch
  readonly made: MadeBlock
  /** From genesis to this block. */
  readonly path: readonly Block[]
}

export const TRUNK: Branch = { kind: 'trunk', fork: Number.POSITIVE_INFINITY }
const BLOCK_SECONDS = 2

const byPlace = new Map<string, Block>()
const byHash = new Map<string, Block>()

export async function blockOn(branch: Branch, number: number): Promise<Block> {
  if (branch !== TRUNK && number <= branch.fork) return blockOn(TRUNK, number)
  const place = `${branch.kind} ${branch.fork} ${number}`
  const known = byPlace.get(place)
  if (known) return known
  const parent = number > 0 ? await blockOn(branch, number - 1) : undefined
  const timestamp = 1_750_000_000 + number * BLOCK_SECONDS
  const made = await makeBlock({ salt: place, timestamp, transactions: transactionsAt(place) }, parent?.made)
  const path = [...(parent?.path ?? [])]
  const block = { number, hash: made.block.hash, branch, made, path }
  path.push(block)
  byPlace.set(place, block)
  byHash.set(block.hash, block)
  return block
}

export function anyBlock(hash: string): Block | undefined {
  return byHash.get(hash)
}

/** Undefined for a forged block, and for one that was never made. */
export function realBlock(hash: string): Block | undefined {
  const block = byHash.get(hash)
  return block?.branch.kind === 'forged' ? undefined : block
}

/** Whether `block` is `tip` or one of its ancestors. */
export function leadsTo(block: Block, tip: Block): boolean {
  return tip.path[block.number] === block
}

export function sharedHeight(one: Block, other: Block): number {
  return one.path.findLastIndex((block) => leadsTo(block, other))
}

export function nameOf(hash: string | undefined): string {
  const block = byHash.get(hash ?? '')
  if (!block) return String(hash)
  return block.branch === TRUNK ? `${block.number}` : `${block.number}/${block.branch.kind}${block.branch.fork}`
}

function transactionsAt(place: string): TransactionSpec[] {
  const random = new Random(Number(hashOf(place).slice(0, 10)))
  const log = (_: unknown, index: number) => ({ address: random.pick(CONTRACTS), data: hashOf(`${place} ${index}`) })
  return Array.from({ length: random.pick([0, 0, 1, 1, 2]) }, () => ({
    logs: Array.from({ length: random.int(1, 2) }, log),
  }))
}
