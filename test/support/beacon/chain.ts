// A beacon chain whose sync committees sign given execution blocks. Roots and indices come from Lodestar's types, and
// nothing from `src/`. Of the state and the block body, only the paths that a light client sees are real.
import { createHash } from 'node:crypto'
import { ssz } from '@lodestar/types'
import { bls12_381 as bls } from '@noble/curves/bls12-381.js'
import { bytesToHex, concatBytes, type Hex, hexToBytes, numberToHex } from 'viem'
import type { HeaderJson } from '../chain.ts'

// biome-ignore lint/suspicious/noExplicitAny: tests forge replies in ways that no type should allow
type Json = any

export type ForkName = 'capella' | 'deneb' | 'electra' | 'fulu' | 'gloas'

export interface BeaconOptions {
  /** The slot that the clock is in when the chain is made. */
  clockSlot?: number
  /** The epoch of each fork. */
  forks?: Partial<Record<ForkName, number>>
  secondsPerSlot?: number
  epochsPerPeriod?: number
}

export interface BeaconBlock {
  readonly slot: number
  readonly root: Hex
  readonly fork: ForkName
  readonly execution: HeaderJson
  readonly finalized: BeaconBlock | undefined
  readonly beacon: Json
  readonly body: Tree
  readonly state: Tree
  /** Whose keys the committee of each period has, as this block's state says. */
  readonly ownerOf: (period: number) => string
}

export interface Signing {
  /** The first this many seats sign. */
  seats?: number
  owner?: string
  signatureSlot?: number
  period?: number
  version?: Hex
  genesisValidatorsRoot?: Hex
  tag?: string
}

export const SEATS = 512
export const SLOTS_PER_EPOCH = 32
const TAG = 'BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_'
const FORK_NAMES: readonly ForkName[] = ['capella', 'deneb', 'electra', 'fulu', 'gloas']
const ZERO = new Uint8Array(32)
const { Fr } = bls.fields

const sha256 = (...parts: (Uint8Array | string)[]): Uint8Array =>
  new Uint8Array(parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest())
const gindexOf = (type: Json, ...path: string[]): number => Number(type.getPathInfo(path).gindex)
const rootOf = (type: Json, json: unknown): Uint8Array => type.hashTreeRoot(type.fromJson(json))

/** A Merkle tree with the given nodes. All that no path passes through is made up. */
class Tree {
  readonly #nodes: Map<number, Uint8Array>

  constructor(nodes: [gindex: number, node: Uint8Array][]) {
    this.#nodes = new Map(nodes)
    const above = new Set(nodes.flatMap(([gindex]) => pathOf(gindex).map((each) => each >> 1)))
    for (const gindex of [...above].sort((a, b) => b - a))
      this.#nodes.set(gindex, sha256(this.#node(2 * gindex), this.#node(2 * gindex + 1)))
  }

  get root(): Hex {
    return bytesToHex(this.#node(1))
  }

  branch(gindex: number): Hex[] {
    return pathOf(gindex).map((each) => bytesToHex(this.#node(each ^ 1)))
  }

  #node(gindex: number): Uint8Array {
    return this.#nodes.get(gindex) ?? sha256(`node ${gindex}`)
  }
}

function pathOf(gindex: number): number[] {
  return gindex > 1 ? [gindex, ...pathOf(gindex >> 1)] : []
}

interface Committee {
  readonly json: { pubkeys: Hex[]; aggregate_pubkey: Hex }
  readonly root: Uint8Array
  readonly secrets: readonly bigint[]
}

const committees = new Map<string, Committee>()

/** Three validators share the seats, since a key is slow to make. */
export function committeeOf(owner: string, period: number): Committee {
  const name = `${owner} ${period}`
  const known = committees.get(name)
  if (known) return known
  const validators = [0, 1, 2].map((index) => Fr.create(BigInt(bytesToHex(sha256(`${name} ${index}`)))))
  const keyOf = (secret: bigint) => bytesToHex(bls.G1.Point.BASE.multiply(secret).toBytes())
  const keys = validators.map(keyOf)
  const secrets = Array.from({ length: SEATS }, (_, seat) => validators[seat % 3] as bigint)
  const json = {
    pubkeys: secrets.map((_, seat) => keys[seat % 3] as Hex),
    aggregate_pubkey: keyOf(secrets.reduce(add)),
  }
  const committee = { json, secrets, root: rootOf(ssz.altair.SyncCommittee, json) }
  committees.set(name, committee)
  return committee
}

function add(a: bigint, b: bigint): bigint {
  return Fr.add(a, b)
}

const signatures = new Map<string, Hex>()

export class BeaconChain {
  /** The first is the checkpoint. */
  readonly blocks: BeaconBlock[] = []
  /** As `anchor.network` takes it. */
  readonly network
  ownerOf: (period: number) => string = () => 'honest'

  constructor({
    clockSlot = 100_000,
    forks = { fulu: 0 },
    secondsPerSlot = 12,
    epochsPerPeriod = 256,
  }: BeaconOptions = {}) {
    this.network = {
      genesisTime: Math.floor(Date.now() / 1000) - clockSlot * secondsPerSlot,
      genesisValidatorsRoot: bytesToHex(sha256('validators')),
      secondsPerSlot,
      epochsPerPeriod,
      forks: FORK_NAMES.flatMap((name, index) => {
        const epoch = forks[name]
        return epoch === undefined ? [] : { name, epoch, version: numberToHex(0x03000077 + (index << 24), { size: 4 }) }
      }),
    }
  }

  get checkpoint(): Hex {
    return (this.blocks[0] as BeaconBlock).root
  }

  get head(): BeaconBlock {
    return this.blocks.at(-1) as BeaconBlock
  }

  get clockSlot(): number {
    return Math.floor((Date.now() / 1000 - this.network.genesisTime) / this.network.secondsPerSlot)
  }

  periodOf(slot: number): number {
    return Math.floor(slot / (SLOTS_PER_EPOCH * this.network.epochsPerPeriod))
  }

  /** Another chain of the same network, which shares the first `count` blocks. */
  branch(count: number = this.blocks.length): BeaconChain {
    const other = Object.assign(new BeaconChain(), { network: this.network })
    other.blocks.push(...this.blocks.slice(0, count))
    return other
  }

  /** Its state finalizes `finalized`: unless given, the last block that is two epochs behind. */
  add(
    execution: HeaderJson,
    slot: number = this.head.slot + 1,
    finalized = this.blocks.findLast((each) => each.slot <= slot - (slot % SLOTS_PER_EPOCH) - 2 * SLOTS_PER_EPOCH),
  ): BeaconBlock {
    const { name: fork } = this.#forkAt(slot)
    const { ownerOf } = this
    const { BeaconState } = ssz[fork]
    const period = this.periodOf(slot)
    const state = new Tree([
      [gindexOf(BeaconState, 'finalizedCheckpoint', 'root'), finalized ? hexToBytes(finalized.root) : ZERO],
      [gindexOf(BeaconState, 'currentSyncCommittee'), committeeOf(ownerOf(period), period).root],
      [gindexOf(BeaconState, 'nextSyncCommittee'), committeeOf(ownerOf(period + 1), period + 1).root],
    ])
    const body = new Tree(bodyNodes(fork, execution))
    const parent_root = this.blocks.at(-1)?.root ?? bytesToHex(ZERO)
    const beacon = {
      slot: `${slot}`,
      proposer_index: `${slot % 31}`,
      parent_root,
      state_root: state.root,
      body_root: body.root,
    }
    const root = bytesToHex(rootOf(ssz.phase0.BeaconBlockHeader, beacon))
    this.blocks.push({ slot, root, fork, execution, finalized, beacon, body, state, ownerOf })
    return this.head
  }

  bootstrap(block: BeaconBlock): Json {
    const { fork, slot, state, ownerOf } = block
    const period = this.periodOf(slot)
    const data = {
      header: headerJson(block, fork),
      current_sync_committee: committeeOf(ownerOf(period), period).json,
      current_sync_committee_branch: state.branch(gindexOf(ssz[fork].BeaconState, 'currentSyncCommittee')),
    }
    return structuredClone({ version: fork, data })
  }

  optimisticUpdate(block: BeaconBlock = this.head, signing: Signing = {}): Json {
    const {
      seats = SEATS - 2,
      signatureSlot = block.slot + 1,
      period = this.periodOf(signatureSlot),
      tag = TAG,
    } = signing
    const { owner = block.ownerOf(period), version = this.#forkAt(signatureSlot - 1).version } = signing
    const { genesisValidatorsRoot = this.network.genesisValidatorsRoot } = signing
    const forkData = rootOf(ssz.phase0.ForkData, {
      current_version: version,
      genesis_validators_root: genesisValidatorsRoot,
    })
    const domain = bytesToHex(concatBytes([hexToBytes('0x07000000'), forkData.subarray(0, 28)]))
    const message = rootOf(ssz.phase0.SigningData, { object_root: block.root, domain })
    const key = [bytesToHex(message), owner, period, seats, tag].join()
    if (!signatures.has(key)) {
      const secret = committeeOf(owner, period).secrets.slice(0, seats).reduce(add, 0n)
      signatures.set(key, bytesToHex(bls.longSignatures.hash(message, tag).multiplyUnsafe(secret).toBytes()))
    }
    const bits = Uint8Array.from(
      { length: SEATS / 8 },
      (_, byte) => 2 ** Math.max(0, Math.min(8, seats - 8 * byte)) - 1,
    )
    const sync_aggregate = { sync_committee_bits: bytesToHex(bits), sync_committee_signature: signatures.get(key) }
    const data = { attested_header: headerJson(block, block.fork), sync_aggregate, signature_slot: `${signatureSlot}` }
    return { version: block.fork, data }
  }

  /** Nothing, while no block is finalized. */
  finalityUpdate(block: BeaconBlock = this.head, signing?: Signing): Json {
    const { fork, finalized, state } = block
    if (!finalized) return undefined
    const finality_branch = state.branch(gindexOf(ssz[fork].BeaconState, 'finalizedCheckpoint', 'root'))
    const { data } = this.optimisticUpdate(block, signing)
    return { version: fork, data: { ...data, finalized_header: headerJson(finalized, fork), finality_branch } }
  }

  /** With the next committee. */
  update(block: BeaconBlock, signing?: Signing): Json {
    const { fork, slot, state, ownerOf } = block
    const next = this.periodOf(slot) + 1
    const { data } = this.finalityUpdate(block, signing) ?? this.optimisticUpdate(block, signing)
    const next_sync_committee = structuredClone(committeeOf(ownerOf(next), next).json)
    const next_sync_committee_branch = state.branch(gindexOf(ssz[fork].BeaconState, 'nextSyncCommittee'))
    return { version: fork, data: { ...data, next_sync_committee, next_sync_committee_branch } }
  }

  /** The block whose update a server keeps for a period: one that finalizes a block of the same period, if any does. */
  bestIn(period: number): BeaconBlock | undefined {
    const signed = this.blocks.filter(
      ({ slot }) => this.periodOf(slot) === period && this.periodOf(slot + 1) === period,
    )
    return signed.find(({ finalized }) => finalized && this.periodOf(finalized.slot) === period) ?? signed[0]
  }

  #forkAt(slot: number) {
    return this.network.forks.findLast(({ epoch }) => epoch * SLOTS_PER_EPOCH <= slot) as (typeof this.network.forks)[0]
  }
}

function payloadJson(fork: ForkName, block: HeaderJson): Json {
  const decimal = (quantity: string | undefined) => `${BigInt(quantity ?? 0)}`
  return {
    parent_hash: block.parentHash,
    fee_recipient: block.miner,
    state_root: block.stateRoot,
    receipts_root: block.receiptsRoot,
    logs_bloom: block.logsBloom,
    prev_randao: block.mixHash,
    block_number: decimal(block.number),
    gas_limit: decimal(block.gasLimit),
    gas_used: decimal(block.gasUsed),
    timestamp: decimal(block.timestamp),
    extra_data: block.extraData,
    base_fee_per_gas: decimal(block.baseFeePerGas),
    block_hash: block.hash,
    transactions_root: bytesToHex(sha256(block.transactionsRoot)),
    withdrawals_root: bytesToHex(sha256(`withdrawals ${block.hash}`)),
    ...(fork !== 'capella' && {
      blob_gas_used: decimal(block.blobGasUsed),
      excess_blob_gas: decimal(block.excessBlobGas),
    }),
  }
}

function blockHashIndex(fork: ForkName): number {
  const path =
    fork === 'gloas' ? ['signedExecutionPayloadBid', 'message', 'parentBlockHash'] : ['executionPayload', 'blockHash']
  return gindexOf(ssz[fork].BeaconBlockBody, ...path)
}

/** Before Gloas every field of the payload is a leaf, so that the hash has a branch of its own too. */
function bodyNodes(fork: ForkName, execution: HeaderJson): [number, Uint8Array][] {
  if (fork === 'gloas') return [[blockHashIndex(fork), hexToBytes(execution.hash)]]
  const type: Json = ssz[fork].ExecutionPayloadHeader
  const value = type.fromJson(payloadJson(fork, execution))
  const roots = Object.entries<Json>(type.fields).map(([name, field]) => field.hashTreeRoot(value[name]))
  const first = gindexOf(ssz[fork].BeaconBlockBody, 'executionPayload', 'parentHash')
  return Array.from({ length: 2 ** type.depth }, (_, index) => [first + index, roots[index] ?? ZERO])
}

function headerJson({ beacon, fork, execution, body }: BeaconBlock, format: ForkName): Json {
  if (format !== 'gloas') {
    const execution_branch = body.branch(gindexOf(ssz[fork].BeaconBlockBody, 'executionPayload'))
    return { beacon: { ...beacon }, execution: payloadJson(format, execution), execution_branch }
  }
  const branch = body.branch(blockHashIndex(fork))
  const padding = Array(pathOf(blockHashIndex('gloas')).length - branch.length).fill(bytesToHex(ZERO))
  return { beacon: { ...beacon }, execution_block_hash: execution.hash, execution_branch: [...padding, ...branch] }
}
