// The contract on Anvil. Most challenges are only called, so that one bond serves all tests.
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { RLP } from '@ethereumjs/rlp'
import fc from 'fast-check'
import {
  bytesToHex,
  decodeErrorResult,
  decodeFunctionData,
  decodeFunctionResult,
  fromRlp,
  type Hex,
  hexToBytes,
  keccak256,
  pad,
  parseEther,
  toHex,
  toRlp,
  zeroAddress,
} from 'viem'
import { privateKeyToAddress } from 'viem/accounts'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import type { Child } from '../../examples/demo/child.ts'
import { ask, call, post } from '../../examples/demo/rpc.ts'
import { type DeployedBond, deployBond } from '../../examples/slashing/bond.ts'
import { askSigned, signAgain, withSiblingHeader } from '../../examples/slashing/liar.ts'
import { challengeData, conflictData } from '../../src/attest/bond-abi.ts'
import { checkAnswer, type SignedClaim } from '../../src/attest/check-answer.ts'
import { claimTrie, keyOf } from '../../src/attest/claim-trie.ts'
import { challengeAnswers } from '../../src/commands/attest/challenge.ts'
import { verifyEvidence } from '../../src/commands/evidence-verify.ts'
import { verifyAccount } from '../../src/verify/account.ts'
import { Mismatch } from '../../src/verify/errors.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { proveLeaf } from '../../src/verify/merkle-proof.ts'
import { orderedProof } from '../../src/verify/ordered-root.ts'
import { joinItems } from '../../src/verify/rlp/encoded-list.ts'
import { trieProof } from '../../src/verify/trie.ts'
import { fuzz } from '../fuzz/fuzz.ts'
import { encodeReceipt } from '../support/chain/receipt.ts'
import { headerItems, rehash } from '../support/chain/reference.ts'
import { addressOf, hashOf, type MadeBlock, makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, configOf, eventually, type Json, startProxy } from '../support/proxy.ts'
import { hashOfTip, move, startWorld, TOKEN, TRANSFER } from '../support/world.ts'
import { FINALIZED, HOLDER, KEY, NOBODY, OTHER, SIGNER, startSigner, stateOf, TIP, transactionOf } from './stage.ts'

const BOND = parseEther('10')
const DAY = 86_400
const CHALLENGER = addressOf('challenger')
const NEVER = 8e12

let node: Child
let bond: DeployedBond
let attest: { contract: Hex; chainId: number }

beforeAll(async () => {
  node = await startAnvil('--slots-in-an-epoch', '1')
  bond = await deployBond(node.url)
  attest = { contract: bond.address, chainId: 31337 }
  await bond.deposit(SIGNER, BOND)
  await call(node.url, 'anvil_setBalance', CHALLENGER, toHex(BOND))
})
afterAll(() => node.stop())

/** `ok`, or the name of the error. */
async function outcomeOf(data: Hex, from = CHALLENGER, value = 0n): Promise<string> {
  const { error } = await ask(node.url, 'eth_call', { from, to: bond.address, data, value: toHex(value) }, 'latest')
  if (!error) return 'ok'
  expect(error.message).toMatch(/revert|OutOfGas/)
  return error.data && String(error.data) !== '0x'
    ? decodeErrorResult({ abi: bond.abi, data: error.data as Json }).errorName
    : 'revert'
}

function save(json: unknown): string {
  const file = join(tempFolder(), 'answer.json')
  writeFileSync(file, JSON.stringify(json))
  return file
}

/** The command, over these upstreams. */
async function challenge(files: string[], upstreams: readonly { url: string }[], key?: Hex): Promise<Json> {
  const loadConfig = () => configOf({ chains: [chainOver(upstreams, upstreams.length === 1 ? { quorum: 1 } : {})] })
  const { text, code } = await challengeAnswers(files, { loadConfig, key, json: true }, new AbortController().signal)
  return { ...JSON.parse(text), code }
}

async function undoneAfterwards(): Promise<void> {
  const snapshot = await call(node.url, 'evm_snapshot')
  onTestFinished(async () => void (await call(node.url, 'evm_revert', snapshot)))
}

const encodedHeader = ({ block }: Pick<MadeBlock, 'block'>) => bytesToHex(RLP.encode(headerItems(block)))
const receiptsOf = ({ receipts }: MadeBlock) => joinItems(receipts.map((each) => encodeReceipt(each.type, each)))
const claimOf = (reply: Json) => checkAnswer(reply)[0] as Json

function lie(reply: Json, change: (result: Json) => unknown): Json {
  const copy = structuredClone(reply)
  const changed = change(copy.result)
  return signAgain(typeof changed === 'string' ? { ...copy, result: changed } : copy, KEY)
}

test('each kind of lie about a block is refuted, and the true answer is not', async () => {
  const { ask, first, upstreams } = await startSigner(attest)
  const [receipt, receipts, logs, none, proof, nobody, slot] = await Promise.all([
    ask('eth_getTransactionReceipt', transactionOf(first, 3, 2)),
    ask('eth_getBlockReceipts', '0x3'),
    ask('eth_getLogs', { address: [TOKEN, NOBODY], topics: [null, [hashOf('a')]], fromBlock: '0x2', toBlock: '0x7' }),
    ask('eth_getLogs', { address: TOKEN, fromBlock: '0x4', toBlock: '0x5' }),
    ask('eth_getProof', TOKEN, ['0x2', '0x99'], '0x3'),
    ask('eth_getBalance', NOBODY, '0x3'),
    ask('eth_getStorageAt', HOLDER, '0x0', '0x3'),
  ])
  const truths = [receipt, receipts, logs, none, proof, nobody, slot]
  expect(await challenge([save(truths)], upstreams)).toEqual({ code: 0, lie: null })

  const inEmptyBlock = { ...logs.result[0], blockNumber: '0x5', blockHash: first[5]?.block.hash }
  const ofAnother = structuredClone(receipt)
  ofAnother.attestation.request.params = [hashOf('mine')]
  const rename = (...items: Json[]) => items.map((item) => Object.assign(item, { transactionHash: hashOf('mine') }))
  const lies: [string, Json][] = [
    ['2 of block 3, a receipt is changed', lie(receipt, (result) => result.logs.pop())],
    ['2 of block 3, a receipt is given under a false', lie(ofAnother, (result) => rename(result, ...result.logs))],
    ['1 of block 3, a receipt is changed', lie(receipts, (result) => Object.assign(result[1], { status: '0x1' }))],
    ['1 of block 3, a receipt is left out', lie(receipts, (result) => result.splice(1, 1))],
    [
      '200 of block 3, a receipt is invented',
      lie(receipts, (all) => all.push({ ...all[1], transactionIndex: '0xc8' })),
    ],
    ['0 of block 2, logs are left out', lie(logs, (result) => result.shift())],
    ['of block 7, logs are left out', lie(logs, (result) => result.splice(0))],
    ['0 of block 2, logs are changed', lie(logs, (result) => result.unshift(result[0]))],
    ['0 of block 2, logs are changed', lie(logs, (result) => Object.assign(result[0], { data: '0x01' }))],
    ['0 of block 2, logs are given under a false', lie(logs, (result) => rename(result[0]))],
    ['0 of block 2, logs are given under a false', lie(logs, ([log]) => Object.assign(log, { blockHash: TRANSFER }))],
    ['0 of block 5, logs are invented', lie(none, (result) => result.push(inEmptyBlock))],
    ['0 of block 4, logs are invented', lie(none, (result) => result.push(first[4]?.receipts[0]?.logs[0]))],
    ['the nonce of', lie(proof, (result) => Object.assign(result, { nonce: '0x1' }))],
    ['is 0xc9, not 0x0', lie(proof, (result) => Object.assign(result.storageProof[0], { value: '0x0' }))],
    ['is 0x0, not 0x1', lie(proof, (result) => Object.assign(result.storageProof[1], { value: '0x1' }))],
    ['the balance of', lie(nobody, () => '0x1')],
    ['is 0x0, not 0x1', lie(slot, () => pad('0x1'))],
  ]
  for (const [words, reply] of lies) {
    const { code, lie: found, data } = await challenge([save(reply)], upstreams)
    expect([code, found, await outcomeOf(data)]).toEqual([1, expect.stringContaining(words), 'ok'])
  }
})

test('a lie is found behind one that is too large to challenge, and behind a block that cannot be read', async () => {
  const logs = (number: number) => Array.from({ length: number === 4 ? 300 : 1 }, () => ({ address: TOKEN }))
  const chain = await makeChain({ length: 5, contents: (number) => ({ transactions: [{ logs: logs(number) }] }) })
  const { proxy, upstreams } = await startWorld(chain, { attest: { key: KEY, ...attest } })
  const truth = await askSigned(proxy.url, 'eth_getLogs', { fromBlock: '0x1' })
  const withoutLast = lie(truth, (result) => result.pop())
  expect((await challenge([save(withoutLast)], upstreams)).lie).toContain('of block 4')
  const unreadable = chain[2] as MadeBlock
  unreadable.receipts = unreadable.receipts.map((receipt) => ({ ...receipt, status: '0x0' }))
  expect((await challenge([save(lie(withoutLast, (result) => result.shift()))], upstreams)).lie).toContain('of block 1')
  await expect(challenge([save(truth)], upstreams)).rejects.toThrow('cannot be challenged')
})

describe('no true claim can be slashed', () => {
  const alteration = fc.constantFrom('none', 'none', 'drop', 'cut', 'flip', 'empty', 'repeat', 'foreign')
  const altering = fc.record({ how: alteration, at: fc.nat(1000) })

  function alter(nodes: Hex[], { how, at }: { how: string; at: number }, foreign: Hex[]): Hex[] {
    if (nodes.length === 0) return how === 'foreign' ? foreign : nodes
    const place = at % nodes.length
    const flipped = hexToBytes(nodes[place] as Hex)
    flipped[at % flipped.length] ^= 1
    const altered = {
      drop: nodes.toSpliced(place, 1),
      cut: nodes.slice(0, place),
      flip: nodes.with(place, bytesToHex(flipped)),
      empty: nodes.with(place, '0x80'),
      repeat: nodes.toSpliced(place, 0, nodes[place] as Hex),
      foreign,
    }
    return altered[how] ?? nodes
  }

  /** Claims from before and after a reorg, and the data of both branches. */
  async function signAcrossReorg() {
    const { ask, proxy, providers, first, second } = await startSigner(attest)
    const filters = [
      {},
      { address: TOKEN },
      { address: [NOBODY, OTHER], topics: [null] },
      { topics: [TRANSFER, [hashOf('b'), hashOf('c')]] },
      { topics: [[], [], []] },
    ]
    const signAll = async (chain: readonly MadeBlock[]): Promise<SignedClaim[]> => {
      const requests = [FINALIZED + 1, TIP - 1, TIP].flatMap((number): [string, ...unknown[]][] => [
        ...filters.map((filter): [string, object] => [
          'eth_getLogs',
          { ...filter, fromBlock: toHex(number - (number % 3)), toBlock: toHex(number) },
        ]),
        ['eth_getBlockReceipts', toHex(number)],
        ['eth_getTransactionReceipt', transactionOf(chain, Math.min(number, TIP - 1), number % 2)],
        ['eth_getProof', number % 2 ? TOKEN : HOLDER, ['0x3', '0x77'], toHex(number)],
        ['eth_getBalance', NOBODY, toHex(number)],
      ])
      return (await Promise.all(requests.map((request) => ask(...request)))).map(claimOf)
    }
    const before = await signAll(first)
    move(second, ...providers)
    await proxy.reaches(hashOfTip(second))
    const claims = [...before, ...(await signAll(second))]
    const transactions = new Map<MadeBlock, Uint8Array[]>()
    for (const made of new Set([...first, ...second].slice(9))) {
      const raw = (await proxy.call('debug_getRawBlock', made.block.hash)).result
      const items = raw ? (fromRlp(raw)[1] as Json[]) : []
      transactions.set(
        made,
        items.map((item) => hexToBytes(Array.isArray(item) ? toRlp(item) : item)),
      )
    }
    return { claims, branches: [first, second], transactions, states: await Promise.all([stateOf(0), stateOf(1)]) }
  }

  fuzz('with any proof from either side of a reorg, whole or altered', { runs: 500 }, async () => {
    const { claims, branches, transactions, states } = await signAcrossReorg()
    const attempt = fc.record({
      signed: fc.constantFrom(...claims),
      /** Mostly the claim's own branch, so that the checks past the header are reached. */
      isFromSibling: fc.constantFrom(false, false, false, true),
      depth: fc.constantFrom(0, 0, 0, 1, 2, 3),
      index: fc.constantFrom(0, 0, 1, 1, 2, 3, 127, 128),
      isOfTransaction: fc.constantFrom(false, false, true),
      part: fc.nat(2),
      altering,
    })
    return fc.asyncProperty(fc.noBias(attempt), async ({ signed, isFromSibling, depth, index, part, ...rest }) => {
      const { claim, block } = signed
      const own = branches.findIndex((chain) => chain[block.number]?.block.hash === block.hash)
      const side = isFromSibling ? 1 - own : own
      const proofOn = async (branch: number): Promise<Hex[][]> => {
        const chain = branches[branch] as MadeBlock[]
        if (claim.type === 'State') {
          const { slot } = claim.values[index % claim.values.length] as Json
          const proof = await states[branch]?.methods.eth_getProof(claim.account, [slot])
          return [
            [encodedHeader(chain[block.number] as MadeBlock)],
            proof?.accountProof,
            proof?.storageProof[0]?.proof,
          ] as Json
        }
        const made = chain[block.number - depth] as MadeBlock
        const items = rest.isOfTransaction ? joinItems(transactions.get(made) as Uint8Array[]) : receiptsOf(made)
        return [
          chain
            .slice(block.number - depth, block.number + 1)
            .map(encodedHeader)
            .reverse(),
          trieProof(claimTrie((claim as Json).entries), keyOf({ blockNumber: block.number - depth, index })),
          orderedProof(items, index),
        ]
      }
      const [parts, foreign] = [await proofOn(side), await proofOn(1 - side)]
      const [headers, one, two] = parts.with(part, alter(parts[part] as Hex[], rest.altering, foreign[part] as Hex[]))
      const proof =
        claim.type === 'State'
          ? { header: headers?.[0] ?? '0x', index: index % claim.values.length, account: one, slot: two }
          : { headers, index, claimed: one, isOfTransaction: rest.isOfTransaction, actual: two }
      const outcome = await outcomeOf(challengeData(signed, proof))
      // A whole proof must get as far as the comparison, or this would show nothing.
      if (!isFromSibling && rest.altering.how === 'none') expect(outcome).toBe('NotRefuted')
      else expect(outcome).not.toBe('ok')
    })
  })

  test('by changing the claim, or by taking it to another contract', async () => {
    const { ask, upstreams } = await startSigner(attest)
    const truth = await ask('eth_getBalance', HOLDER, '0x3')
    const { data } = await challenge([save(lie(truth, () => '0x1'))], upstreams)
    const [claim, signature, proof] = decodeFunctionData({ abi: bond.abi, data }).args as Json
    expect(await outcomeOf(bond.encode('challengeState', claim, signature, proof))).toBe('ok')
    expect(await outcomeOf(bond.encode('challengeState', claim, truth.attestation.signature, proof))).toBe('NoBond')
    for (const contract of [{ chainId: 1 }, { address: TOKEN }]) {
      const elsewhere = structuredClone(truth)
      Object.assign(elsewhere.attestation.contract, contract)
      const foreign = lie(elsewhere, () => '0x1').attestation.signature
      expect(await outcomeOf(bond.encode('challengeState', claim, foreign, proof))).toBe('NoBond')
    }
  })

  test.each([
    ['whose bloom hides a log', 0, { logsBloom: pad('0x', { size: 256 }) }],
    ['whose parent states the same number', 1, { number: '0x2' }],
  ])('by a lying quorum, with a forged block %s', async (_, depth, forged) => {
    const contents = (number: number) => ({
      transactions: [{ logs: number === 2 - depth ? [{ address: TOKEN }] : [] }],
    })
    const [genesis, parent, tip] = (await makeChain({ length: 3, contents })) as Json[]
    const blocks = [tip, parent]
    blocks[depth] = { ...blocks[depth], block: rehash({ ...blocks[depth].block, ...forged }) }
    blocks[0] = { ...blocks[0], block: rehash({ ...blocks[0].block, parentHash: blocks[1].block.hash }) }
    const { proxy } = await startWorld([genesis, parent, blocks[0]], { attest: { key: KEY, ...attest } })
    const reply = await askSigned(proxy.url, 'eth_getLogs', { address: TOKEN })
    expect(reply.result).toEqual([])
    const headers = blocks.slice(0, depth + 1).map(encodedHeader)
    const proof = {
      headers,
      index: 0,
      claimed: [],
      isOfTransaction: false,
      actual: orderedProof(receiptsOf(blocks[depth]), 0),
    }
    expect(await outcomeOf(challengeData(claimOf(reply), proof))).toBe('NotRefuted')
  })

  fuzz('by a lying quorum, with state nodes that are malformed in any way', { runs: 250 }, async () => {
    const [{ block }] = (await makeChain({ length: 1 })) as Json[]
    const path = keccak256(HOLDER).slice(2)
    const account = toRlp(['0x', '0x05', hashOf('storage'), hashOf('code')])
    const edit = fc.record({
      level: fc.nat(2),
      at: fc.oneof(fc.nat(5), fc.nat(40), fc.constant(1000)),
      removed: fc.nat(1),
      added: fc.oneof(
        fc.array(fc.constantFrom(0x00, 0x10, 0x20, 0x21, 0x30, 0x40, 0x80, 0x81, 0xa0, 0xb8, 0xc0, 0xc1, 0xf8), {
          maxLength: 2,
        }),
        fc.constant(Array(15).fill(0x80)),
      ),
    })
    const forgery = fc.record({ edits: fc.array(edit, { maxLength: 2 }), shared: fc.constantFrom(2, 20, 62) })
    return fc.asyncProperty(fc.noBias(forgery), async ({ edits, shared }) => {
      const edited = (level: number, node: Hex): Hex =>
        edits
          .filter((each) => each.level === level)
          .reduce<Hex>(
            (hex, { at, removed, added }) =>
              bytesToHex(Uint8Array.from([...hexToBytes(hex)].toSpliced(at, removed, ...added))),
            node,
          )
      const leaf = edited(2, toRlp([`0x3${path.slice(shared + 1)}`, account]))
      const children = Array<Hex>(17)
        .fill('0x')
        .with(Number.parseInt(path[shared] as string, 16), keccak256(leaf))
      const branch = edited(1, toRlp(children))
      const nodes = [edited(0, toRlp([`0x00${path.slice(0, shared)}`, keccak256(branch)])), branch, leaf]
      const forged = { block: rehash({ ...block, stateRoot: keccak256(nodes[0] as Hex) }) }
      const rules = rulesFor(1)
      const header = verifyHeader(forged.block, rules.family)
      const read = await verifyAccount(header, HOLDER, [], { accountProof: nodes }, rules, async () => {}).catch(
        () => {},
      )
      if (!read) return
      const attestation = {
        version: 1,
        contract: { chainId: attest.chainId, address: attest.contract },
        block: { chainId: 1, number: 0, hash: header.hash },
        expiry: NEVER,
        header: encodedHeader(forged),
        request: { method: 'eth_getBalance', params: [HOLDER] },
      }
      const signed = claimOf(signAgain({ result: read.value.balance, attestation } as Json, KEY))
      const outcome = await outcomeOf(
        challengeData(signed, { header: attestation.header, index: 0, account: nodes, slot: [] }),
      )
      if (edits.length === 0) expect(outcome).toBe('NotRefuted')
      else expect(outcome).not.toBe('ok')
    })
  })

  test('by a lying quorum, with a trie node that the contract would read otherwise', () => {
    const path = keccak256(HOLDER).slice(2)
    const read = (leaf: Hex) => proveLeaf(keccak256(leaf), HOLDER, [leaf], 'stateRoot').value
    expect(read(toRlp([`0x20${path}`, '0x05']))?.[0]).toBe(5)
    // An extension, and a branch.
    expect(() => read(toRlp([`0x40${path}`, hashOf('child')]))).toThrow(Mismatch)
    expect(() => read(`${toRlp([`0x20${path}`, '0x05'])}${'80'.repeat(15)}`)).toThrow(Mismatch)
  })
})

describe('a block signed as final', () => {
  async function startOnAnvil() {
    const chains = [chainOver([node], { quorum: 1 })]
    return startProxy({ chains, attest: { key: KEY, ...attest, final: true } })
  }

  test('is refuted by BLOCKHASH, and further back by EIP-2935', async () => {
    await undoneAfterwards()
    await call(node.url, 'anvil_mine', 4)
    const truth = await askSigned((await startOnAnvil()).url, 'eth_getBlockByNumber', 'finalized', false)
    const { data } = await challenge([save(signAgain(withSiblingHeader(truth), KEY))], [node])
    const ofTruth = challengeData(claimOf(truth), truth.attestation.header)
    const ofTruthBySibling = challengeData(claimOf(truth), withSiblingHeader(truth).attestation.header)
    for (const blocks of [1, 260]) {
      await call(node.url, 'anvil_mine', blocks)
      expect(await Promise.all([data, ofTruth, ofTruthBySibling].map((each) => outcomeOf(each)))).toEqual([
        'ok',
        'NotRefuted',
        'NotRefuted',
      ])
    }
    // Without the history contract the hash is unknown, and that refutes nothing.
    await call(node.url, 'anvil_setCode', '0x0000F90827F1C53a10cb7A02335B175320002935', '0x')
    expect([await outcomeOf(data), await outcomeOf(ofTruth)]).toEqual(['WrongHeader', 'WrongHeader'])
  })

  test("of another chain is not held to this chain's hashes, but to the signer's other claims", async () => {
    const { ask, upstreams } = await startSigner({ ...attest, final: true })
    const [truth, next] = [
      await ask('eth_getBlockByNumber', '0x1', false),
      await ask('eth_getBlockByNumber', '0x2', false),
    ]
    const own = encodedHeader({ block: await call(node.url, 'eth_getBlockByNumber', '0x1', false) })
    expect(await outcomeOf(challengeData(claimOf(truth), own))).toBe('NotRefuted')

    const sibling = signAgain(withSiblingHeader(truth), KEY)
    await expect(challenge([save(sibling)], upstreams)).rejects.toThrow('the contract is on another chain')
    expect(await outcomeOf((await challenge([save(sibling), save(truth)], [])).data)).toBe('ok')
    const onOtherChain = structuredClone(sibling)
    Object.assign(onOtherChain.attestation.block, { chainId: 5 })
    for (const other of [truth, next, signAgain(onOtherChain, KEY), signAgain(sibling, hashOf('another key'))])
      expect(await outcomeOf(conflictData(claimOf(truth), claimOf(other)))).toBe('NotRefuted')
  })
})

describe('the bond', () => {
  const recordOf = async (signer: Hex) => {
    const data = await call<Hex>(
      node.url,
      'eth_call',
      { to: bond.address, data: bond.encode('bonds', signer) },
      'latest',
    )
    return decodeFunctionResult({ abi: bond.abi, functionName: 'bonds', data })
  }
  const balanceOf = async (account: Hex) => BigInt(await call(node.url, 'eth_getBalance', account, 'latest'))
  const wait = async (days: number) => {
    await call(node.url, 'evm_increaseTime', Math.round(days * DAY))
    await call(node.url, 'evm_mine')
  }
  async function falseBalance(expiry?: number) {
    const { ask, upstreams } = await startSigner(attest)
    const truth = await ask('eth_getBalance', HOLDER, '0x3')
    if (expiry) truth.attestation.expiry = expiry
    return (await challenge([save(lie(truth, () => '0x1'))], upstreams)).data as Hex
  }

  test('is slashed once: a tenth to the challenger, and the rest burnt', async () => {
    await undoneAfterwards()
    const data = await falseBalance()
    await call(node.url, 'anvil_setCoinbase', NOBODY)
    const before = await Promise.all([CHALLENGER, zeroAddress].map(balanceOf))
    const { gasUsed, effectiveGasPrice } = await bond.send(CHALLENGER, data)
    expect(await Promise.all([CHALLENGER, zeroAddress, bond.address].map(balanceOf))).toEqual([
      (before[0] as bigint) + BOND / 10n - BigInt(gasUsed) * BigInt(effectiveGasPrice),
      (before[1] as bigint) + (9n * BOND) / 10n,
      0n,
    ])
    expect(await outcomeOf(data)).toBe('NoBond')
    expect(await outcomeOf(bond.encode('deposit', SIGNER), SIGNER, 1n)).toBe('CannotDeposit')
    expect(await outcomeOf(bond.encode('requestWithdrawal', SIGNER), SIGNER)).toBe('NotOwner')
  })

  test('can be slashed while its withdrawal waits, which is longer than a claim lasts', async () => {
    await undoneAfterwards()
    const [usual, lasting] = [await falseBalance(), await falseBalance(NEVER)]
    const withdraw = bond.encode('withdraw', SIGNER)
    expect(await outcomeOf(withdraw, SIGNER)).toBe('NotWithdrawable')
    await bond.send(SIGNER, bond.encode('requestWithdrawal', SIGNER))
    expect(await outcomeOf(bond.encode('deposit', SIGNER), SIGNER, 1n)).toBe('CannotDeposit')
    await wait(6.9)
    expect(await outcomeOf(usual)).toBe('ok')
    await wait(7)
    expect([await outcomeOf(usual), await outcomeOf(lasting)]).toEqual(['Expired', 'ok'])
    expect(await outcomeOf(withdraw, SIGNER)).toBe('NotWithdrawable')
    await wait(0.2)
    await bond.send(SIGNER, withdraw)
    expect([await balanceOf(bond.address), await recordOf(SIGNER)]).toEqual([0n, [0n, zeroAddress, 0n, false]])
  })

  test('is withdrawn only by its owner, which the signing key cannot change', async () => {
    await undoneAfterwards()
    const signer = addressOf('hot key')
    await call(node.url, 'anvil_setBalance', signer, toHex(2n * BOND))
    await bond.send(signer, bond.encode('deposit', CHALLENGER), BOND)
    expect(await outcomeOf(bond.encode('deposit', signer), signer, 1n)).toBe('CannotDeposit')
    expect(await outcomeOf(bond.encode('deposit', CHALLENGER), signer, 1n)).toBe('ok')
    expect(await outcomeOf(bond.encode('requestWithdrawal', signer), signer)).toBe('NotOwner')
    await bond.send(CHALLENGER, bond.encode('requestWithdrawal', signer))
    await wait(15)
    expect(await outcomeOf(bond.encode('withdraw', signer), signer)).toBe('NotOwner')
    expect(await outcomeOf(bond.encode('withdraw', signer))).toBe('ok')
  })

  test('is not challenged where that would only cost gas', async () => {
    const key = hashOf('challenger key')
    await call(node.url, 'anvil_setBalance', privateKeyToAddress(key), toHex(BOND))
    await call(node.url, 'evm_mine')
    const proxy = await startProxy({ chains: [chainOver([node], { quorum: 1 })], attest: { key: KEY, ...attest } })
    const reply: Json = { ...(await askSigned(proxy.url, 'eth_getBalance', NOBODY)), result: '0x5' }
    const send = (signingKey: Hex) => challenge([save(signAgain(reply, signingKey))], [node], key)
    await expect(send(hashOf('unbonded'))).rejects.toThrow('not sent: the signer has no bond')
    reply.attestation.contract.address = NOBODY
    await expect(send(KEY)).rejects.toThrow('there is no contract at')
    reply.attestation.expiry = 1
    await expect(send(KEY)).rejects.toThrow('but it has expired')
  })
})

test.each([
  ['eth_getBlockReceipts', ['eth_getLogs', { blockHash: 'of 3' }], ([receipt]: Json) => receipt.logs.pop()],
  ['eth_getProof', ['eth_getBalance', HOLDER, '0x3'], (proof: Json) => Object.assign(proof, { balance: '0x1' })],
] as const)(
  "an upstream verirpc's lie in %s lands in the evidence folder, and is challenged with no network",
  async (method, [asked, ...params], change) => {
    const { proxy: signer, upstreams, first } = await startSigner(attest)
    const liar = await FakeProvider.start(first)
    onTestFinished(() => liar.close())
    liar.onRequest = async ({ body, request }) => {
      const query = request.headers['x-verirpc-attest'] ? '?attest' : ''
      const response = post(signer.url + query, body).then((each) => each.json())
      // A poll may be under way when the test ends.
      const reply: Json = await response.catch(() => ({}))
      if (reply.attestation?.request?.method !== method) return { body: JSON.stringify(reply) }
      const { attestation, ...rest } = lie(reply, change)
      return { body: JSON.stringify({ ...rest, attestation: { ...attestation, junk: 'x'.repeat(200_000) } }) }
    }
    const dir = tempFolder()
    const chain = chainOver([{ url: `${liar.url}/signer`, priority: 1 }, ...upstreams.slice(1)])
    Object.assign(chain.upstreams[0] as object, { attest: true })
    const proxy = await startProxy({ chains: [chain], evidence: { dir, maxSize: '100kB' } })
    await proxy.until('served by all', ({ ready, upstreams }) => ready && upstreams.every(({ answering }) => answering))
    const given = asked === 'eth_getLogs' ? [{ blockHash: first[3]?.block.hash }] : params
    expect(await proxy.result(asked, ...given)).toEqual(await signer.result(asked, ...given))

    const file = await eventually(() => join(dir, readdirSync(dir).find((name) => name.endsWith('.json')) as string))
    expect(await verifyEvidence(file)).toEqual({ code: 0, text: expect.stringContaining('verirpc attest verify') })
    const { signer: culprit, data } = await challenge([file], [])
    expect([culprit, await outcomeOf(data)]).toEqual([SIGNER, 'ok'])
  },
)
