// Inputs at the edges of the precompiles and of a few opcodes, which random programs do not reach.
import { bls12_381 } from '@noble/curves/bls12-381.js'
import type { Hex } from 'viem'
import { expect, test } from 'vitest'
import type { Json } from '../support/proxy.ts'
import { startNode } from './anvil.ts'
import { op, push } from './programs.ts'
import { FRONT, returning } from './stage.ts'

const at = (n: number): Hex => `0x${n.toString(16).padStart(40, '0')}`
const hex = (n: bigint | number, size = 32) =>
  BigInt(n)
    .toString(16)
    .padStart(2 * size, '0')
const g1 = bls12_381.G1.Point.BASE.toAffine()
const g2 = bls12_381.G2.Point.BASE.toAffine()
const G1 = hex(g1.x, 64) + hex(g1.y, 64)
const G2 = hex(g2.x.c0, 64) + hex(g2.x.c1, 64) + hex(g2.y.c0, 64) + hex(g2.y.c1, 64)
const BLS_ORDER = bls12_381.fields.Fr.ORDER
const MAX = 2n ** 256n - 1n
const zeros = (n: number) => '00'.repeat(n)
const BN254_PRIME = 21888242871839275222246405745257275088696311157297823662689037894645226208583n
const SECP256K1_ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n
const SECP256K1_X = 0x79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798n
const P256 = hex(0x6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296n)
const P256Y = hex(0x4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5n)
const PRECOMPILE_CALLS: [string, number, string][] = [
  ['g1msm scalar 5', 12, G1 + hex(5)],
  ['g1msm scalar r', 12, G1 + hex(BLS_ORDER)],
  ['g1msm scalar max', 12, G1 + hex(MAX)],
  ['g2msm scalar max', 14, G2 + hex(MAX)],
  ['g1msm infinity', 12, zeros(128) + hex(5)],
  ['g2msm infinity', 14, zeros(256) + hex(5)],
  ['g1add (0,2)', 11, hex(0, 64) + hex(2, 64) + G1],
  ['g1add (0,2) twice', 11, (hex(0, 64) + hex(2, 64)).repeat(2)],
  ['g1add off curve', 11, hex(1, 64) + hex(2, 64) + G1],
  ['g2add', 13, G2 + G2],
  ['bls pairing infinity', 15, zeros(384)],
  ['bls pairing half', 15, G1 + zeros(256)],
  ['bls pairing', 15, G1 + G2],
  ['map 0', 16, zeros(64)],
  ['map2 0', 17, zeros(128)],
  ['map 1', 16, hex(1, 64)],
  ['map2 1', 17, hex(1, 64) + hex(0, 64)],
  ['map to infinity', 16, hex(0x053287da0e0815dc9541794d8b35ddb31ba75821e9f0a1f8ba1c8ab5a2b0c3a1n, 64)],
  ['bn pairing empty', 8, ''],
  ['bn pairing zero', 8, zeros(192)],
  ['bn add p', 6, hex(BN254_PRIME + 1n) + hex(2) + zeros(64)],
  ['bn add (p,0)', 6, hex(BN254_PRIME) + hex(0) + zeros(64)],
  ['bn add neg', 6, hex(1) + hex(2) + hex(1) + hex(BN254_PRIME - 2n)],
  ['bn mul max', 7, hex(1) + hex(2) + hex(MAX)],
  ['bn mul inf', 7, zeros(64) + hex(3)],
  ['bn add bad', 6, hex(1) + hex(1)],
  ['ecrecover hash 0', 1, hex(0) + hex(27) + hex(SECP256K1_X) + hex(1)],
  ['ecrecover high s', 1, hex(MAX) + hex(28) + hex(SECP256K1_X) + hex(SECP256K1_ORDER - 1n)],
  ['ecrecover inf', 1, hex(1) + hex(27) + hex(SECP256K1_X) + hex(1)],
  ['p256 hash 0', 256, hex(0) + P256 + P256 + P256 + P256Y],
  ['modexp 0 0 0', 5, ''],
  ['modexp mod 1', 5, `${hex(1) + hex(0) + hex(1)}0501`],
  ['modexp huge e', 5, hex(0) + hex(MAX) + hex(0)],
  ['modexp short', 5, `${hex(1) + hex(40) + hex(2)}03ff`],
  ['blake f=2', 9, `${zeros(212)}02`],
  ['blake 0', 9, `${zeros(212)}01`],
]
const outcome = ({ result, error }: Json) => result ?? (error.code === 3 ? `revert ${error.data ?? '0x'}` : 'failed')

test('edge cases give what Anvil gives', async () => {
  const node = await startNode('osaka')
  await node.send('anvil_mine', '0x2')
  const proxy = await node.startOver([node.url], { quorum: 1, timeout: '60s' })
  const cases: [string, object, object?][] = [
    ...PRECOMPILE_CALLS.map(([name, to, data]): [string, object] => [
      name,
      { to: at(to), data: `0x${data}`, gas: '0x70000' },
    ]),
    ['SAR by 256', { to: FRONT }, { [FRONT]: { code: returning(op(0x1d, push(256), push(MAX))) } }],
    ['BYTE 32', { to: FRONT }, { [FRONT]: { code: returning(op(0x1a, push(32), push(MAX))) } }],
    [
      'MCOPY nothing far away',
      { to: FRONT },
      { [FRONT]: { code: returning(`${op(0x5e, push(MAX), push(MAX), push(0))}59`) } },
    ],
    [
      'CALL output nothing far away',
      { to: FRONT },
      { [FRONT]: { code: returning(op(0xfa, '5a', push(4), push(0), push(32), push(MAX), push(0))) } },
    ],
    ['SLOTNUM', { to: FRONT }, { [FRONT]: { code: returning('4b') } }],
  ]
  for (const [name, call, state = {}] of cases) {
    const [ours, theirs] = await Promise.all([proxy.call, node.ask].map((ask) => ask('eth_call', call, '0x2', state)))
    // MODEXP with such a length is voted on.
    const assurance = name === 'modexp huge e' ? 'agreed' : 'proven'
    expect.soft([outcome(ours), ours?.assurance], name).toEqual([outcome(theirs), assurance])
  }
})
