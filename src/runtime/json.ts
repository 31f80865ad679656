/** What `JSON.stringify` writes as it is. No class instance is one, and no `unknown`. */
export type Json = string | number | boolean | null | undefined | readonly Json[] | JsonObject
export type JsonObject = { readonly [key: string]: Json }

export interface JsonLimits {
  readonly depth: number
  readonly values: number
}

export class JsonTooComplex extends Error {}

const QUOTE = 0x22
const COMMA = 0x2c
const BACKSLASH = 0x5c
const OPEN_LIST = 0x5b
const CLOSE_LIST = 0x5d
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d

/** `JSON.parse`, after a scan: a few megabytes of `[[[[` or `{},{},` would otherwise cost gigabytes of heap. */
export function parseJson(text: string, limits: JsonLimits): unknown {
  const { depth, values } = limits
  // Counting is far quicker than the scan, and nearly always shows that no limit can be reached.
  if (text.length > values || countUpTo(depth, '[', text) + countUpTo(depth, '{', text) >= depth) scan(text, limits)
  return JSON.parse(text)
}

function countUpTo(most: number, character: string, text: string): number {
  let count = 0
  for (let at = text.indexOf(character); at >= 0 && count < most; at = text.indexOf(character, at + 1)) count++
  return count
}

function scan(text: string, limits: JsonLimits): void {
  let depth = 0
  let values = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) at = endOfString(text, at)
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) depth--
    else if (code === COMMA || code === OPEN_LIST || code === OPEN_OBJECT) {
      if (code !== COMMA && ++depth > limits.depth)
        throw new JsonTooComplex(`nested deeper than ${limits.depth} levels`)
      if (++values > limits.values) throw new JsonTooComplex(`made of more than ${limits.values} values`)
    }
  }
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return end
  }
  return text.length
}
