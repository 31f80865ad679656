// Every value is read as text, from YAML, a flag or a program, so `0x1`, `"1"` and `1` cannot come out differently.
import { Parser } from './parser.ts'

type Hex = `0x${string}`
type Units = Readonly<Record<string, number>>

const MS_PER_UNIT: Units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 }
/** `MiB` is read as `Mi`, the spelling of Kubernetes, and likewise `KiB` and `GiB`. */
const BYTES_PER_UNIT: Units = { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, ki: 2 ** 10, mi: 2 ** 20, gi: 2 ** 30 }

const SCALAR_TYPES: readonly string[] = ['string', 'number', 'bigint', 'boolean']

/** A parser of one value. `read` parses the trimmed text, and returns undefined if it is invalid. */
export function scalar<T>(expected: string, read: (text: string) => T | undefined): Parser<T> {
  return new Parser((input, report) => {
    const value = SCALAR_TYPES.includes(typeof input) ? read(String(input).trim()) : undefined
    if (value === undefined) report(`${input === undefined ? 'is missing; ' : ''}expected ${expected}`)
    return value
  })
}

export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): Parser<number> {
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`
  // A leading zero is refused: YAML 1.1 reads it as octal.
  return scalar(`a whole number ${range}`, (text) =>
    /^(0|[1-9]\d*(_\d+)*|0x[\da-f]+)$/i.test(text) ? within(Number(text.replaceAll('_', '')), least, most) : undefined,
  )
}

export const positiveNumber: Parser<number> = scalar('a number above 0, such as 25 or 2.5', (text) =>
  /^(\d+(\.\d+)?|0x[\da-f]+)$/i.test(text) && Number(text) > 0 ? Number(text) : undefined,
)

export const amount: Parser<number> = scalar('a number of at least 0, such as 20 or 0.45', (text) =>
  /^\d+(_\d+)*(\.\d+)?$/.test(text) ? Number(text.replaceAll('_', '')) : undefined,
)

/** A bare `10` is refused: it may mean 10%, or one in ten. */
export const share: Parser<number> = scalar('a share above 0, such as 10% or 0.1', (text) => {
  const [, digits, percent] = /^(\d*\.?\d+) ?(%?)$/.exec(text) ?? []
  return within(Number(digits) / (percent ? 100 : 1), Number.MIN_VALUE, 1)
})

export function duration(least: string, most: string): Parser<number> {
  return withUnit(`a duration with its unit (ms, s, m or h), from ${least} to ${most}`, MS_PER_UNIT, least, most)
}

export function byteSize(least: string, most: string): Parser<number> {
  return withUnit(`a size with its unit (such as MiB or GB), from ${least} to ${most}`, BYTES_PER_UNIT, least, most)
}

export const yesOrNo: Parser<boolean> = scalar('true or false', (text) =>
  /^(true|yes|on)$/i.test(text) ? true : /^(false|no|off)$/i.test(text) ? false : undefined,
)

export function oneOf<T extends string>(options: readonly T[]): Parser<T> {
  return scalar(`one of: ${options.join(', ')}`, (text) =>
    options.find((option) => option.toLowerCase() === text.toLowerCase()),
  )
}

export function matching(expected: string, pattern: RegExp): Parser<string> {
  return scalar(expected, (text) => (pattern.test(text) ? text : undefined))
}

export function hex(what: string, bytes: number): Parser<Hex> {
  return scalar(`${what}: 0x and ${2 * bytes} hex digits`, (text) =>
    /^0x[\da-f]+$/i.test(text) && text.length === 2 + 2 * bytes ? (text.toLowerCase() as Hex) : undefined,
  )
}

const CURVE_ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n

/** Wallets export keys without `0x`. */
export const privateKey: Parser<Hex> = scalar('a private key of 64 hex digits', (text) => {
  const key = text.toLowerCase().replace(/^(0x)?/, '0x') as Hex
  return /^0x[\da-f]{64}$/.test(key) && BigInt(key) > 0n && BigInt(key) < CURVE_ORDER ? key : undefined
})

export const label: Parser<string> = matching(
  'a short name of letters, digits, spaces and . _ - : (never a URL)',
  /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]{0,63}$/u,
).transform((text) => text.normalize())

export const methodPattern: Parser<string> = matching('a method name, or its start followed by *', /^\w{1,100}\*?$/)

export function urlOf(expected: string, pattern: RegExp): Parser<string> {
  return scalar(expected, (text) => (pattern.test(text) && URL.canParse(text) ? new URL(text).href : undefined))
}

function withUnit(expected: string, units: Units, least: string, most: string): Parser<number> {
  const read = (text: string): number => {
    const [, digits, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text.toLowerCase()) ?? []
    return Math.round(Number(digits) * Number(units[unit.replace(/ib$/, 'i')]))
  }
  return scalar(expected, (text) => within(read(text), read(least), read(most)))
}

function within(value: number, least: number, most: number): number | undefined {
  return value >= least && value <= most ? value : undefined
}
