import type { AddProblem } from '../config-error.ts'
import { Parser } from './parser.ts'

/** Absent, or "nothing" as YAML and an empty variable spell it. */
export function isUnset(input: unknown): boolean {
  return input === undefined || input === null || (typeof input === 'string' && /^(|~|null)$/i.test(input.trim()))
}

/** Not a `Map` or `Headers`, which would be read as empty. */
export function isMapping(input: unknown): input is Record<string, unknown> {
  return Object.prototype.toString.call(input) === '[object Object]'
}

/** `chainId`, `chainID` and `chain_id` are one key. */
export function keyStem(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '')
}

/** A mapping with exactly these keys, in any letter case. A misspelt key would silently drop a safeguard. */
export function section<T extends object>(shape: { readonly [Key in keyof T]: Parser<T[Key]> }): Parser<T> {
  const known = Object.keys(shape)
  return new Parser((input, report) => {
    if (!isMapping(input)) return void report(`expected a mapping with the keys ${known.join(', ')}`)
    const given = new Map<string, unknown>()
    for (const [written, value] of Object.entries(input)) {
      const key = known.find((name) => keyStem(name) === keyStem(written))
      const message = key ? `is given twice, as ${key}` : `unknown key; expected one of: ${known.join(', ')}`
      if (!key || given.has(key)) report(message, redactKey(written))
      else given.set(key, isUnset(value) ? undefined : value)
    }
    // A misspelt key is not also reported as missing.
    if (given.size < Object.keys(input).length) return undefined
    const entries = Object.entries<Parser<unknown>>(shape).map(([key, { read }]) => [
      key,
      read(given.get(key), under(key, report)),
    ])
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T
  })
}

export function listOf<T>(what: string, item: Parser<T>, most: number, least = 1): Parser<T[]> {
  return new Parser((input, report) =>
    Array.isArray(input) && input.length >= least && input.length <= most
      ? Array.from(input, (each, index) => item.read(each, under(index, report)) as T)
      : void report(`expected a list of ${least} to ${most} ${what}`),
  )
}

/** One item may stand for a list of one. */
export function oneOrListOf<T>(what: string, item: Parser<T>, most: number): Parser<T[]> {
  const list = listOf(what, item, most)
  return new Parser((input, report) =>
    Array.isArray(input) ? list.read(input, report) : [item.read(input, report) as T],
  )
}

function under(key: PropertyKey, report: AddProblem): AddProblem {
  return (message, ...path) => report(message, key, ...path)
}

/** Shortens an unknown key for a message: a missing colon or space can turn a URL, with its secret, into a key. */
function redactKey(key: string): string {
  const [word = ''] = /^[\w-]{0,24}/.exec(key) ?? []
  return word === key ? key : `${word}...`
}
