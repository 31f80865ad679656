/** What `JSON.stringify` writes as it is. No class instance is one, and no `unknown`. */
export type Json = string | number | boolean | null | undefined | readonly Json[] | JsonObject
export type JsonObject = { readonly [key: string]: Json }

/** Bytes where it is long, since those pass between threads and to a socket without a copy. */
export type JsonText = string | Uint8Array
/** JSON in chunks, so that joining its parts copies none of them. */
export type JsonChunks = readonly JsonText[]

export interface JsonLimits {
  readonly depth: number
  readonly values: number
}

export class JsonTooComplex extends Error {}

/** Shorter text is joined to its neighbours when it is sent, since a copy costs less than a write of its own. */
export const LONG_TEXT: number = 16 * 1024

const decoder: InstanceType<typeof TextDecoder> = new TextDecoder()

const QUOTE = 0x22
const COMMA = 0x2c
const BACKSLASH = 0x5c
const OPEN_LIST = 0x5b
const CLOSE_LIST = 0x5d
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d
const ZERO = 0x30
const NINE = 0x39

/**
 * JavaScript rounds a number above 2^53, so such a number is held as a string that starts with this. It is random, so
 * that no string from outside passes for one.
 */
const BIG_NUMBER: string = `number${crypto.getRandomValues(new Uint32Array(4)).join('')}:`
const HELD_NUMBERS = new RegExp(`"${BIG_NUMBER}([\\d.eE+-]+)"`, 'g')
/** 2^53 has 16 digits. */
const DIGITS_OF_BIG = 16
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** `JSON.parse`, after a scan: a few megabytes of `[[[[` or `{},{},` would otherwise cost gigabytes of heap. */
export function parseJson(text: string, limits: JsonLimits): unknown {
  const { hasLongNumbers } = scan(text, limits)
  const json: unknown = JSON.parse(text)
  return hasLongNumbers ? JSON.parse(text.replace(STRING_OR_NUMBER, holdIfBig)) : json
}

/** `JSON.stringify`, for what may come from `parseJson`: numbers above 2^53 are written as they were read. */
export function stringifyJson(json: unknown): string {
  const text = JSON.stringify(json)
  return text?.includes(BIG_NUMBER) ? text.replace(HELD_NUMBERS, '$1') : text
}

/** For a message that may quote such a number. */
export function withPlainNumbers(message: string): string {
  return message.replaceAll(BIG_NUMBER, '')
}

export function asJsonText(text: string): JsonText {
  return text.length < LONG_TEXT ? text : new TextEncoder().encode(text)
}

/** In bytes or characters, which is near enough for limits and needs no pass over the text. */
export function sizeOf(chunks: JsonChunks): number {
  return chunks.reduce((sum, { length }) => sum + length, 0)
}

export function textOf(json: JsonText): string {
  return typeof json === 'string' ? json : decoder.decode(json)
}

function holdIfBig(token: string): string {
  return Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER ? `"${BIG_NUMBER}${token}"` : token
}

function scan(text: string, limits: JsonLimits): { hasLongNumbers: boolean } {
  let depth = 0
  let values = 0
  let digits = 0
  let hasLongNumbers = false
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    digits = code >= ZERO && code <= NINE ? digits + 1 : 0
    if (digits === DIGITS_OF_BIG) hasLongNumbers = true
    if (code === QUOTE) at = endOfString(text, at)
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) depth--
    else if (code === COMMA || code === OPEN_LIST || code === OPEN_OBJECT) {
      if (code !== COMMA && ++depth > limits.depth)
        throw new JsonTooComplex(`nested deeper than ${limits.depth} levels`)
      if (++values > limits.values) throw new JsonTooComplex(`made of more than ${limits.values} values`)
    }
  }
  return { hasLongNumbers }
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return end
  }
  return text.length
}
