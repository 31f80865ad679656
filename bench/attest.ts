// The gas of each challenge on a mainnet-sized block, and what a signature costs the server.
import assert from 'node:assert/strict'
import { RLP } from '@ethereumjs/rlp'
import { Trie } from '@ethereumjs/trie'
import { bytesToHex, type Hex, hexToBytes, keccak256, pad, parseEther, size, toHex } from 'viem'
import { startAnvil } from '../examples/demo/anvil.ts'
import { call } from '../examples/demo/rpc.ts'
import { deployBond } from '../examples/slashing/bond.ts'
import { type SignedReply, signAgain, withSiblingHeader } from '../examples/slashing/liar.ts'
import { checkAnswer, type SignedClaim } from '../src/attest/check-answer.ts'
import { type Challenge, findConflict, refute, type VerifiedData } from '../src/attest/refute.ts'
import { addressOf as signerOf } from '../src/attest/signature.ts'
import { type Account, verifyAccount } from '../src/verify/account.ts'
import type { BlockHeader } from '../src/verify/block-header.ts'
import { verifyBody } from '../src/verify/body.ts'
import { rulesFor } from '../src/verify/families/index.ts'
import { verifyHeader } from '../src/verify/header.ts'
import { verifyReceipts } from '../src/verify/receipts.ts'
import { addressOf, bytesOf, extend, hashOf, type MadeBlock, makeBlock } from '../test/support/chain.ts'
import { busyTransactions } from './busy-block.ts'
import { Client, hex, type Request } from './rig/client.ts'
import { median, report, timed } from './rig/figures.ts'
import { FIRST } from './rig/long-chain.ts'
import { compareCachedRates } from './rig/pairs.ts'
import { configFile, type Server, startProviders, startProxy } from './rig/rig.ts'

const KEY: Hex = hashOf('signing key')
const [ACCOUNT, SLOT] = [addressOf('token'), hashOf('slot')]
/** Levels of full branches above a leaf: 16^7 is 268 million accounts, and 16^6 is 17 million slots. */
const [ACCOUNT_LEVELS, SLOT_LEVELS] = [7, 6]
/** A swap, with 8 logs. */
const INDEX = 59
const RANGE = 128
const AIRDROP_LOGS = 300
const ROUNDS = 40

export async function benchAttest(): Promise<void> {
  await gasOfChallenges()
  const providers = await startProviders(10)
  const start = (rest?: object) => (): Promise<Server> => startProxy(configFile(providers, {}, rest))
  const signing = start({ attest: { key: KEY } })
  const name = 'With attest.key, a request that does not ask'
  await compareCachedRates({ name }, ['eth_blockNumber'], signing, start())
  const proxy = await signing()
  const [signed, plain] = [new Client(proxy.url, '/?attest'), new Client(proxy.url)] as const
  const requests: Request[] = [
    ['eth_getLogs', { address: addressOf('contract 7'), fromBlock: hex(FIRST), toBlock: hex(FIRST) }],
    ['eth_getBlockReceipts', hex(FIRST)],
  ]
  for (const request of requests) {
    assert((await signed.call(...request)).includes('"signature"'))
    const [ours, baseline]: [number[], number[]] = [[], []]
    for (let round = 0; round < 2 * ROUNDS; round++) {
      ours.push(await timed(() => signed.call(...request)))
      baseline.push(await timed(() => plain.call(...request)))
    }
    const figures = { ours: median(ours.slice(ROUNDS)), baseline: median(baseline.slice(ROUNDS)) }
    report({ name: `Cached ${request[0]}, signed`, unit: 'ms', ...figures, by: 'difference' })
  }
  await Promise.all([signed.close(), plain.close(), proxy.stop()])
  providers.stop()
}

async function gasOfChallenges(): Promise<void> {
  const node = await startAnvil('--hardfork', 'osaka')
  const bond = await deployBond(node.url)
  await bond.deposit(signerOf(KEY), parseEther('1'))
  const storage = await deepTrie(SLOT, RLP.encode(10n ** 12n), SLOT_LEVELS)
  const leaf = RLP.encode([1, 10n ** 18n, storage.root, hashOf('code')])
  const state = await deepTrie(ACCOUNT, leaf, ACCOUNT_LEVELS)
  const transfer = { address: ACCOUNT, topics: [SLOT, SLOT, SLOT], data: SLOT }
  const transactions = [...busyTransactions(), { sender: 999, logs: Array(AIRDROP_LOGS).fill(transfer) }]
  const busy = await makeBlock({ chainId: 1, number: FIRST, transactions, stateRoot: state.root })
  const rules = rulesFor(1)
  const headerOf = (block: object): BlockHeader => verifyHeader(block, rules.family)
  const chain = (await extend([busy], RANGE - 1)).map(({ block }) => headerOf(block))
  const [header, last] = [chain[0], chain.at(-1)] as [BlockHeader, BlockHeader]
  const own = headerOf(await call(node.url, 'eth_getBlockByNumber', '0x1', false))

  const signedLie = (block: BlockHeader, result: unknown, method: string, ...params: unknown[]): SignedReply => {
    const attestation = {
      version: 1,
      signer: signerOf(KEY),
      contract: { chainId: 31337, address: bond.address },
      block: { chainId: block === own ? 31337 : 1, number: block.number, hash: block.hash },
      expiry: 2 ** 40,
      header: bytesToHex(block.encoded as Uint8Array),
      request: { method, params },
    }
    return signAgain({ result, attestation }, KEY)
  }
  const claimOf = (reply: SignedReply): SignedClaim => checkAnswer(reply)[0] as SignedClaim
  const proof = { accountProof: state.proof, storageProof: [{ key: SLOT, proof: storage.proof }] }
  const challengeOf = async (reply: SignedReply): Promise<Challenge | undefined> => {
    const verified: VerifiedData = {
      headers: async (from) => chain.slice(from - FIRST, reply.attestation.block.number - FIRST + 1).reverse(),
      lists: async () => ({
        transactions: verifyBody(header, busy.block, rules).value.transactions,
        receipts: verifyReceipts(header, busy.receipts, rules).value,
      }),
      account: async (address, slots): Promise<Account> =>
        (await verifyAccount(header, address, slots, proof, rules, async () => {})).value,
      canonical: async () => own,
    }
    return refute(claimOf(reply), verified)
  }
  const measure = async (name: string, challenge: Challenge | undefined): Promise<void> => {
    const snapshot = await call(node.url, 'evm_snapshot')
    const { data } = challenge as Challenge
    const { gasUsed, logs } = await bond.send(signerOf(KEY), data)
    if (logs.length !== 1) throw new Error(`${name} slashed nobody`)
    report({ name: `${name}, ${(size(data) / 1000).toFixed(1)} kB`, unit: 'gas', ours: Number(gasUsed) })
    await call(node.url, 'evm_revert', snapshot)
  }

  const receipt = busy.receipts[INDEX] as MadeBlock['receipts'][0]
  const emitter = receipt.logs.at(-1)?.address
  const logs = busy.receipts.flatMap((each) => each.logs).filter(({ address }) => address === emitter)
  const fewer = logs.filter(({ transactionIndex }) => Number(transactionIndex) !== INDEX)
  const airdrop = busy.receipts.at(-1)?.logs.slice(0, -1)
  const invented = { ...receipt, logs: [], transactionIndex: toHex(busy.receipts.length) }
  const renamed = {
    ...receipt,
    logs: receipt.logs.map((log) => ({ ...log, transactionHash: SLOT })),
    transactionHash: SLOT,
  }
  const final = signedLie(own, { number: '0x1', hash: own.hash }, 'eth_getBlockByNumber', '0x1', false)
  const falseFinal = signAgain(withSiblingHeader(final), KEY)
  const ofReceipt = ['eth_getTransactionReceipt', receipt.transactionHash] as const
  const lies: Record<string, SignedReply> = {
    'A changed receipt': signedLie(header, { ...receipt, status: '0x0' }, ...ofReceipt),
    'An invented receipt': signedLie(header, invented, ...ofReceipt),
    "Another transaction's receipt": signedLie(header, renamed, 'eth_getTransactionReceipt', SLOT),
    'An omitted log': signedLie(header, fewer, 'eth_getLogs', { address: emitter }),
    [`An omitted log, ${RANGE - 1} blocks down`]: signedLie(last, fewer, 'eth_getLogs', {
      address: emitter,
      fromBlock: hex(FIRST),
    }),
    [`The last of a receipt's ${AIRDROP_LOGS} logs omitted`]: signedLie(header, airdrop, 'eth_getLogs', {
      address: ACCOUNT,
    }),
    'The same, with 64 addresses in the filter': signedLie(header, airdrop, 'eth_getLogs', {
      address: [...Array.from({ length: 63 }, (_, index) => addressOf(-1000 - index)), ACCOUNT],
    }),
    'A false balance': signedLie(header, '0x0', 'eth_getBalance', ACCOUNT),
    'A false slot': signedLie(header, pad('0x0'), 'eth_getStorageAt', ACCOUNT, SLOT),
    'A false final block, by BLOCKHASH': falseFinal,
  }
  for (const [name, reply] of Object.entries(lies)) await measure(name, await challengeOf(reply))
  await call(node.url, 'anvil_mine', 300)
  await measure('A false final block, by EIP-2935', await challengeOf(falseFinal))
  await measure('Two final blocks', findConflict([final, falseFinal].map(claimOf)))
  await node.stop()
}

/** A trie in which the key's path is as long and as full as in a large one. */
async function deepTrie(key: Hex, value: Uint8Array, levels: number): Promise<{ root: Hex; proof: Hex[] }> {
  const trie = new Trie()
  const path = keccak256(key)
  for (let level = 0; level <= levels; level++) {
    for (const nibble of level < levels ? '0123456789abcdef' : '08') {
      const sibling = `${path.slice(0, 2 + level)}${nibble}${bytesOf(level, 32).slice(3 + level)}` as Hex
      await trie.put(hexToBytes(sibling), value)
    }
  }
  await trie.put(hexToBytes(path), value)
  const proof = await trie.createProof(hexToBytes(path))
  return { root: bytesToHex(trie.root()), proof: proof.map((each) => bytesToHex(each)) }
}
