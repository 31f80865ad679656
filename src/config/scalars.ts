// Every value arrives as text, from YAML, a flag or a variable, so `0x1`, `"1"` and `1` cannot come out differently.
import { z } from 'zod'

type Units = Readonly<Record<string, number>>

const MS_PER_UNIT: Units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 }
/** `MiB` is read as `Mi`, the spelling of Kubernetes, and likewise `KiB` and `GiB`. */
const BYTES_PER_UNIT: Units = { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, ki: 2 ** 10, mi: 2 ** 20, gi: 2 ** 30 }

/** A schema for one value. `read` parses the trimmed text, and returns undefined if it is invalid. */
export function scalar<T>(expected: string, read: (text: string) => T | undefined): z.ZodType<T> {
  return z.unknown().transform((input, context) => {
    const value = typeof input === 'string' ? read(input.trim()) : undefined
    if (value !== undefined) return value
    context.addIssue({ code: 'custom', message: `${input === undefined ? 'is missing; ' : ''}expected ${expected}` })
    return z.NEVER
  })
}

export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`
  // A leading zero is refused: YAML 1.1 reads it as octal.
  return scalar(`a whole number ${range}`, (text) =>
    /^(0|[1-9]\d*(_\d+)*|0x[\da-f]+)$/i.test(text) ? within(Number(text.replaceAll('_', '')), least, most) : undefined,
  )
}

export const positiveNumber: z.ZodType<number> = scalar('a number above 0, such as 25 or 2.5', (text) =>
  /^(\d+(\.\d+)?|0x[\da-f]+)$/i.test(text) && Number(text) > 0 ? Number(text) : undefined,
)

export function duration(least: string, most: string): z.ZodType<number> {
  return withUnit(`a duration with its unit (ms, s, m or h), from ${least} to ${most}`, MS_PER_UNIT, least, most)
}

export function byteSize(least: string, most: string): z.ZodType<number> {
  return withUnit(`a size with its unit (such as MiB or GB), from ${least} to ${most}`, BYTES_PER_UNIT, least, most)
}

export const yesOrNo: z.ZodType<boolean> = scalar('true or false', (text) =>
  /^(true|yes|on)$/i.test(text) ? true : /^(false|no|off)$/i.test(text) ? false : undefined,
)

export function oneOf<T extends string>(options: readonly T[]): z.ZodType<T> {
  return scalar(`one of: ${options.join(', ')}`, (text) =>
    options.find((option) => option.toLowerCase() === text.toLowerCase()),
  )
}

export function matching(expected: string, pattern: RegExp): z.ZodType<string> {
  return scalar(expected, (text) => (pattern.test(text) ? text : undefined))
}

function withUnit(expected: string, units: Units, least: string, most: string): z.ZodType<number> {
  const read = (text: string): number => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(text.toLowerCase()) ?? []
    return Math.round(Number(amount) * Number(units[unit.replace(/ib$/, 'i')]))
  }
  return scalar(expected, (text) => within(read(text), read(least), read(most)))
}

function within(value: number, least: number, most: number): number | undefined {
  return value >= least && value <= most ? value : undefined
}
