// The newest confirmed assertion of an Arbitrum chain under BoLD. The slots are those of `nitro-contracts` 3.
import { firstVerified } from '../../quorum/first-verified.ts'
import { askUpstreams } from '../../quorum/hedged-request.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import type { Send } from '../../upstream/send.ts'
import { asList, asPresent, asRecord } from '../../verify/claims.ts'
import { Missing } from '../../verify/errors.ts'
import { fixedBytes, hash, normalize } from '../../verify/rlp/codecs.ts'
import { hashWords, mappingSlot, readAddress, readSlot, type Settled, type SettlementQuery } from './parent-chain.ts'

/** In `Bridge`. */
const ROLLUP = 8
/** In `RollupCore`. */
const CHAIN_ID = 101
const LATEST_CONFIRMED = 116
const ASSERTIONS = 117

const ASSERTION_CREATED: Hex = '0x901c3aee23cf4478825462caaab375c606ab83516060388344f0650340753630'
/** The event's data, in words. The state after the assertion starts with the block's hash. */
const EVENT = { words: 25, afterState: 13, machineStatus: 17, inboxHash: 19 } as const
const FINISHED = 1n

export async function settledAssertion(query: SettlementQuery): Promise<Settled> {
  const rollup = await readAddress(query, query.contract, ROLLUP)
  const [chainId, id] = await Promise.all([
    readSlot(query, rollup, CHAIN_ID),
    readSlot(query, rollup, LATEST_CONFIRMED),
  ])
  if (Number(chainId) !== query.rollup.upstreams.chainId || BigInt(id) === 0n)
    throw new Refusal('unverifiable', 'anchor.bridge does not lead to a BoLD rollup with this chain id')
  return { id, blockHash: () => blockHashIn(query, rollup, id) }
}

/** Storage has only the assertion's hash. What it hashes is in a log, which then needs no proof of its own. */
async function blockHashIn(query: SettlementQuery, rollup: Hex, id: Hex): Promise<Hex> {
  const node = BigInt(await readSlot(query, rollup, mappingSlot(id, ASSERTIONS)))
  const createdAt = Number(BigInt.asUintN(64, node >> 128n))
  const filter = {
    fromBlock: toQuantity(createdAt),
    toBlock: toQuantity(createdAt),
    address: rollup,
    topics: [ASSERTION_CREATED, id],
  }
  const run = async (send: Send): Promise<readonly Hex[]> => {
    const [log] = asList(asPresent((await send('eth_getLogs', filter)).unchecked), 'the logs')
    const { topics, data } = asRecord(asPresent(log), 'a log')
    const parentId = normalize(hash, asList(topics, 'topics')[2], 'topics')
    const digits = normalize(fixedBytes(32 * EVENT.words), data, 'data').slice(2)
    const words = (digits.match(/.{64}/g) ?? []).map((word): Hex => `0x${word}`)
    const afterState = hashWords(...words.slice(EVENT.afterState, EVENT.inboxHash))
    // Not called a lie: a later version of the contracts may hash it otherwise.
    if (hashWords(parentId, afterState, words[EVENT.inboxHash] as Hex) !== id) throw new Missing()
    return words
  }
  const ofLog = { topic: 'logs', description: 'the confirmed assertion', block: createdAt, run } as const
  const { value: words } = await askUpstreams(query.parent.upstreams, ofLog, query.request, firstVerified)
  if (BigInt(words[EVENT.machineStatus] as Hex) !== FINISHED)
    throw new Refusal('unverifiable', 'the confirmed assertion ends in an error, and names no block')
  return words[EVENT.afterState] as Hex
}
