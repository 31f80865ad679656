// Random contracts. Each hashes all that it computes into one word, and returns that with the gas that it has left.
import fc from 'fast-check'
import { type Hex, numberToHex } from 'viem'
import { addressOf } from '../support/chain.ts'

export const CONTRACTS = Array.from({ length: 10 }, (_, index) => addressOf(`contract ${index}`))
export const [RICH, POOR, ABSENT, DELEGATOR] = ['rich', 'poor', 'absent', 'delegator'].map(addressOf) as [
  Hex,
  Hex,
  Hex,
  Hex,
]
export const COINBASE = addressOf('coinbase')

/** Bytecode without `0x`. */
type Code = string

const byte = (value: number): Code => value.toString(16).padStart(2, '0')

export function push(value: number | bigint | Hex): Code {
  const digits = BigInt(value).toString(16)
  const size = Math.ceil(digits.length / 2)
  return byte(0x5f + size) + digits.padStart(2 * size, '0')
}

/** The opcode after its arguments, of which the first ends on top. */
export const op = (opcode: number, ...args: Code[]): Code => args.toReversed().join('') + byte(opcode)
const among = <T>(...values: T[]) => fc.constantFrom(...values)
const pushed = (...values: (number | bigint | Hex)[]) => among(...values).map(push)
const withArgs = (opcodes: number[], ...args: fc.Arbitrary<Code>[]) =>
  fc.tuple(among(...opcodes), ...args).map(([opcode, ...codes]) => op(opcode, ...codes))
const weighted = (...choices: [number, fc.Arbitrary<Code>][]) =>
  fc.noBias(fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary }))))

/** Memory 0 to 32 is the hash so far. The word on the stack is hashed into it. */
const MIX = op(0x52, push(32)) + op(0x52, push(0), op(0x20, push(0), push(64)))
/** Whether a call or creation succeeded, and what it returned. */
const MIX_OUTCOME = MIX + op(0x3e, push(64), push(0), op(0x3d)) + op(0x20, push(64), op(0x3d)) + MIX
const end = (opcode: number): Code => op(0x5a) + op(0x52, push(32)) + op(opcode, push(0), push(64))

const anyWord = fc
  .oneof(fc.bigInt(0n, 300n), fc.bigInt(0n, 2n ** 256n - 1n), among(0n, 1n, 2n ** 255n, 2n ** 256n - 1n))
  .map(push)
const anySlot = pushed(0, 1, 2, 3, 2n ** 200n)
const anyOffset = pushed(0, 31, 64, 100, 700, 9000)
const anySize = pushed(0, 1, 32, 33, 128, 213, 384)
const anyAccount = weighted(
  [6, pushed(...CONTRACTS)],
  [4, pushed(RICH, POOR, ABSENT, DELEGATOR, COINBASE)],
  [1, among(op(0x30), op(0x33))],
)
const anyValue = pushed(0, 0, 0, 1, 500, 2n ** 100n)
const anyGas = weighted([3, pushed(60_000, 200_000)], [1, pushed(0, 2300, 5000)], [1, among(op(0x5a))])

/** Code for a new contract: it leaves code, or none, or fails in one of the ways that a creation can. */
const INIT_CODES: Code[] = [
  '',
  op(0x52, push(0), push('0x60016000556002ff')) + op(0xf3, push(24), push(8)),
  op(0x55, push(1), push(7)) + op(0xf3, push(0), push(40)),
  op(0x53, push(0), push(0xef)) + op(0xf3, push(0), push(1)),
  op(0xf3, push(0), push(24_577)),
  op(0xfd, push(0), push(3)),
  op(0xff, op(0x33)),
  op(0xff, op(0x30)),
  'fe',
]

/** `forks` says how many of London, Paris, Shanghai, Cancun, Prague and Osaka have come. */
export function anyProgram(forks: number): fc.Arbitrary<Hex> {
  // An opcode of a later fork is invalid, and ends the program, so it is rare.
  const since = (fork: number, weight: number) => (forks > fork ? 20 * weight : 1)
  const precompiles = [1, 2, 3, 4, 5, 6, 7, 8, 9, ...(forks > 4 ? [11, 13, 16] : []), ...(forks > 5 ? [256] : [])]
  const context = [
    0x30, 0x32, 0x33, 0x34, 0x36, 0x38, 0x3a, 0x3d, 0x41, 0x42, 0x43, 0x44, 0x45, 0x46, 0x47, 0x48, 0x58, 0x59, 0x5a,
  ]
  const arithmetic = [
    1, 2, 3, 4, 5, 6, 7, 0x0a, 0x0b, 0x10, 0x11, 0x12, 0x13, 0x14, 0x16, 0x17, 0x18, 0x1a, 0x1b, 0x1c, 0x1d,
  ]
  const value = weighted(
    [80, withArgs(arithmetic, anyWord, anyWord)],
    [20, withArgs([8, 9], anyWord, anyWord, anyWord)],
    [100, withArgs(context)],
    [100, withArgs([0x54], anySlot)],
    [80, withArgs([0x31, 0x3b, 0x3f], weighted([5, anyAccount], [1, pushed(...precompiles)]))],
    [20, withArgs([0x35, 0x51], anyOffset)],
    [20, pushed(0, 1, 2, 3, 300).map((depth) => op(0x40, op(3, op(0x43), depth)))],
    [since(2, 1), withArgs([0x5f])],
    [since(3, 2), weighted([2, withArgs([0x5c], anySlot)], [1, withArgs([0x4a])], [1, withArgs([0x49], anySlot)])],
    [since(5, 1), withArgs([0x1e], anyWord)],
  )
  const target = weighted([4, anyAccount], [1, pushed(...precompiles)])
  const calls = weighted(
    [1, withArgs([0xf1, 0xf1, 0xf2], anyGas, target, anyValue, anyOffset, anySize, pushed(64), anySize)],
    [1, withArgs([0xf4, 0xfa], anyGas, target, anyOffset, anySize, pushed(64), anySize)],
  )
  const creation = fc.tuple(among(...INIT_CODES), anyValue, among(0, 1, 2)).map(([code, amount, salt]) => {
    const place = [amount, push(96 - code.length / 2), push(code.length / 2)]
    const create = op(0x52, push(64), push(`0x0${code}`)) + (salt ? op(0xf5, ...place, push(salt)) : op(0xf0, ...place))
    // The new contract is then called, and its code hashed.
    return `${create}80${MIX_OUTCOME}${op(0xf1, push(50_000), '85', ...Array(5).fill(push(0)))}${MIX}${op(0x3f)}${MIX}`
  })
  const statement = weighted(
    [200, value.map((code) => code + MIX)],
    [80, withArgs([0x55], anySlot, pushed(0, 0, 1, 2))],
    [
      since(3, 2),
      weighted([2, withArgs([0x5d], anySlot, anyWord)], [1, withArgs([0x5e], anyOffset, anyOffset, anySize)]),
    ],
    [20, withArgs([0x37, 0x39], anyOffset, anyOffset, anySize)],
    [20, withArgs([0x3c], anyAccount, anyOffset, anyOffset, anySize)],
    [10, withArgs([0xa1], anyOffset, anySize, anyWord)],
    [90, calls.map((code) => code + MIX_OUTCOME)],
    [25, creation],
    // Jumps over the next opcode if the word is odd.
    [20, value.map((code) => `${op(0x16, push(1), code)}${op(1, op(0x58), push(5))}57${op(0x58)}505b`)],
    [2, withArgs([0x3e], anyOffset, anyOffset, anySize)],
    [2, among('50', '600056', 'fe', '0c')],
  )
  const ending = weighted(
    [16, among(end(0xf3))],
    [2, among(end(0xfd))],
    [1, withArgs([0xff], anyAccount)],
    [1, among('')],
  )
  return fc
    .tuple(fc.array(statement, { minLength: 1, maxLength: 12, size: 'max' }), ending)
    .map(([statements, last]): Hex => `0x${statements.join('')}${last}`)
}

export const word = (value: number | bigint): Hex => numberToHex(value, { size: 32 })
