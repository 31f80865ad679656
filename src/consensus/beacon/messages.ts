// Reads the JSON of the beacon API's light client routes, and checks every Merkle branch in it. Who signed is for
// `store.ts` to check.
import type { BeaconNetwork } from '../../config/config.ts'
import { fromHex, type Hex, toHex } from '../../runtime/bytes.ts'
import { asList, asRecord, type Claims, isAbsent } from '../../verify/claims.ts'
import { Malformed, Mismatch, Unverifiable } from '../../verify/errors.ts'
import { bytesUpTo, fixedBytes, normalize } from '../../verify/rlp/codecs.ts'
import { forkAt } from './network.ts'
import { bytesRoot, hashPair, isValidBranch, isZero, merkleize, uintRoot } from './ssz.ts'

export interface BeaconHeader {
  readonly slot: number
  readonly root: Hex
  readonly stateRoot: Uint8Array
  readonly bodyRoot: Uint8Array
}

/** A beacon block, and the execution block that it commits to. From Gloas on, that comes without its number. */
export interface LightHeader extends BeaconHeader {
  readonly block: { readonly hash: Hex; readonly number: number | undefined }
}

export interface Committee {
  /** One for each seat. A validator may hold several. */
  readonly keys: readonly Uint8Array[]
  /** The sum of all the keys. */
  readonly aggregateKey: Uint8Array
}

export interface Bootstrap {
  readonly header: LightHeader
  readonly committee: Committee
}

/** Any of the three kinds. The state of `attested` commits to `finalized` and `nextCommittee`. */
export interface Update {
  readonly attested: LightHeader
  readonly finalized: LightHeader | undefined
  readonly nextCommittee: Committee | undefined
  readonly signatureSlot: number
  /** By seat. */
  readonly hasSigned: readonly boolean[]
  readonly signature: Uint8Array
}

type RootOf = (json: unknown, field: string) => Uint8Array

const KEY_SIZE = 48
const SIGNATURE_SIZE = 96
/** Far more than any fork has. */
const MAX_BRANCH = 32

const uint64Root: RootOf = (json, field) => uintRoot(uint(json, field, 64))
const vectorOf =
  (size: number): RootOf =>
  (json, field) =>
    bytesRoot(bytes(json, field, size))
const extraDataRoot: RootOf = (json, field) => {
  const data = fromHex(normalize(bytesUpTo(32), json, field))
  return hashPair(bytesRoot(data), uintRoot(BigInt(data.length)))
}

const BEACON_FIELDS: Readonly<Record<string, RootOf>> = {
  slot: uint64Root,
  proposer_index: uint64Root,
  parent_root: vectorOf(32),
  state_root: vectorOf(32),
  body_root: vectorOf(32),
}

/** Capella has all but the last two. */
const PAYLOAD_FIELDS: Readonly<Record<string, RootOf>> = {
  parent_hash: vectorOf(32),
  fee_recipient: vectorOf(20),
  state_root: vectorOf(32),
  receipts_root: vectorOf(32),
  logs_bloom: vectorOf(256),
  prev_randao: vectorOf(32),
  block_number: uint64Root,
  gas_limit: uint64Root,
  gas_used: uint64Root,
  timestamp: uint64Root,
  extra_data: extraDataRoot,
  base_fee_per_gas: (json, field) => uintRoot(uint(json, field, 256)),
  block_hash: vectorOf(32),
  transactions_root: vectorOf(32),
  withdrawals_root: vectorOf(32),
  blob_gas_used: uint64Root,
  excess_blob_gas: uint64Root,
}

export function readBootstrap(reply: unknown, network: BeaconNetwork): Bootstrap {
  const data = dataIn(reply, network)
  const header = readHeader(data.header, network)
  const { committee, root } = readCommittee(data.current_sync_committee, network)
  const branch = readBranch(data.current_sync_committee_branch)
  checkBranch(root, branch, forkAt(network, header.slot).currentCommittee, header.stateRoot)
  return { header, committee }
}

export function readUpdate(reply: unknown, network: BeaconNetwork): Update {
  const data = dataIn(reply, network)
  const attested = readHeader(data.attested_header, network)
  const fork = forkAt(network, attested.slot)
  const aggregate = asRecord(data.sync_aggregate, 'sync_aggregate')
  const bits = bytes(aggregate.sync_committee_bits, 'sync_committee_bits', network.committeeSize / 8)

  // A part with an all-zero branch is absent, whatever stands in its place.
  const finalityBranch = readBranch(data.finality_branch ?? [])
  // Until the first epoch is finalized, the state has a zero root in place of the genesis block's.
  const hasFinalized = !finalityBranch.every(isZero) && readBeaconHeader(data.finalized_header).slot > 0
  const finalized = hasFinalized ? readHeader(data.finalized_header, network) : undefined
  if (finalized) checkBranch(fromHex(finalized.root), finalityBranch, fork.finalized, attested.stateRoot)

  const nextBranch = readBranch(data.next_sync_committee_branch ?? [])
  const next = nextBranch.every(isZero) ? undefined : readCommittee(data.next_sync_committee, network)
  if (next) checkBranch(next.root, nextBranch, fork.nextCommittee, attested.stateRoot)

  return {
    attested,
    finalized,
    nextCommittee: next?.committee,
    signatureSlot: count(data.signature_slot, 'signature_slot'),
    hasSigned: Array.from(
      { length: network.committeeSize },
      (_, seat) => !!((bits[seat >> 3] as number) & (1 << (seat & 7))),
    ),
    signature: bytes(aggregate.sync_committee_signature, 'sync_committee_signature', SIGNATURE_SIZE),
  }
}

/** The `beacon` part of a light client header, which is the same in every fork. */
export function readBeaconHeader(json: unknown): BeaconHeader {
  const beacon = asRecord(asRecord(json, 'a header').beacon, 'beacon')
  return {
    slot: count(beacon.slot, 'slot'),
    root: toHex(containerRoot(beacon, Object.entries(BEACON_FIELDS))),
    stateRoot: bytes(beacon.state_root, 'state_root', 32),
    bodyRoot: bytes(beacon.body_root, 'body_root', 32),
  }
}

/** An honest reply from a fork that is not listed would fail the checks, so it is set aside before them. */
function dataIn(reply: unknown, { forks }: BeaconNetwork): Claims {
  const { version, data } = asRecord(reply, 'the reply')
  if (typeof version === 'string' && !forks.some(({ name }) => name === version.toLowerCase()))
    throw new Unverifiable('beaconProof', 'is on a fork that is not listed: upgrade, or add it to anchor.network.forks')
  return asRecord(data, 'data')
}

/** The header's own slot picks the indices. A reply in Gloas's format gives only the hash, for older headers too. */
function readHeader(json: unknown, network: BeaconNetwork): LightHeader {
  const header = readBeaconHeader(json)
  const { execution, execution_block_hash: bareHash, execution_branch } = json as Claims
  const { payload, blockHash } = forkAt(network, header.slot)
  const branch = readBranch(execution_branch)
  if (!payload || isAbsent(execution)) {
    const hash = bytes(bareHash, 'execution_block_hash', 32)
    checkBranch(hash, branch, blockHash, header.bodyRoot)
    return { ...header, block: { hash: toHex(hash), number: undefined } }
  }
  const fields = asRecord(execution, 'execution')
  const root = containerRoot(fields, Object.entries(PAYLOAD_FIELDS).slice(0, payload.fields))
  checkBranch(root, branch, payload.gindex, header.bodyRoot)
  const hash = toHex(bytes(fields.block_hash, 'block_hash', 32))
  return { ...header, block: { hash, number: count(fields.block_number, 'block_number') } }
}

function readCommittee(json: unknown, { committeeSize }: BeaconNetwork): { committee: Committee; root: Uint8Array } {
  const { pubkeys, aggregate_pubkey } = asRecord(json, 'a committee')
  if (asList(pubkeys, 'pubkeys').length !== committeeSize) throw new Malformed(`${committeeSize} keys`, 'pubkeys')
  const keys = asList(pubkeys).map((key) => bytes(key, 'pubkeys', KEY_SIZE))
  const aggregateKey = bytes(aggregate_pubkey, 'aggregate_pubkey', KEY_SIZE)
  return { committee: { keys, aggregateKey }, root: hashPair(merkleize(keys.map(bytesRoot)), bytesRoot(aggregateKey)) }
}

function readBranch(json: unknown): Uint8Array[] {
  if (asList(json, 'a branch').length > MAX_BRANCH) throw new Malformed(`at most ${MAX_BRANCH} nodes`, 'a branch')
  return asList(json).map((node) => bytes(node, 'a branch', 32))
}

function checkBranch(...args: Parameters<typeof isValidBranch>): void {
  if (!isValidBranch(...args)) throw new Mismatch('beaconProof')
}

function containerRoot(claims: Claims, fields: readonly (readonly [string, RootOf])[]): Uint8Array {
  return merkleize(fields.map(([name, rootOf]) => rootOf(claims[name], name)))
}

function bytes(json: unknown, field: string, size: number): Uint8Array {
  return fromHex(normalize(fixedBytes(size), json, field))
}

/** The beacon API writes numbers as decimal text. */
function uint(json: unknown, field: string, bits: number): bigint {
  const text = Number.isSafeInteger(json) ? String(json) : json
  if (typeof text !== 'string' || !/^\d{1,78}$/.test(text) || BigInt(text) >> BigInt(bits) > 0n)
    throw new Malformed('a decimal number', field)
  return BigInt(text)
}

/** Small enough to be a JavaScript number. */
function count(json: unknown, field: string): number {
  return Number(uint(json, field, 53))
}
