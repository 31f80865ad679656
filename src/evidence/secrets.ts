import { unescape as percentDecode } from 'node:querystring'
import type { Config, UpstreamConfig } from '../config/config.ts'
import { hideUrls } from '../config/config-error.ts'
import type { Exchange } from '../upstream/send.ts'

/** Anything shorter, such as "v2" or "rpc", is no key and stands in honest text too. */
const SHORTEST = 6
/** In hex data, only a key this long is hidden: a shorter one could be there by chance, or as an ordinary word. */
const SHORTEST_IN_HEX = 12
/** The digit that replaces a key in hex data. Not zero, which could make a false value true. */
const FILLER = 'e'
/** An assignment would lose the key `__proto__`, and objects without a prototype nest less deep in `JSON.stringify`. */
const OWN_FIELD = { enumerable: true, writable: true, configurable: true } as const
const HEX = /^0x[\da-f]*$/i

/** Every URL and key of the configuration, in the spellings in which an upstream might echo them. */
export class Secrets {
  readonly #known = new Set<string>()
  #inText: RegExp | undefined
  #inHex: RegExp | undefined

  /** Adds a configuration's secrets. Those of an earlier one stay hidden. */
  learn({ server, chains }: Config): void {
    const parts = [
      ...server.apiKeys.map(({ key }) => key),
      ...chains.flatMap(({ upstreams, trials, anchor }) =>
        [...upstreams, ...trials, ...(anchor?.beacon ?? [])].flatMap(partsOf),
      ),
    ]
    for (const part of parts) if (part.length >= SHORTEST) this.#known.add(part)
    const known = [...this.#known]
    const keys = known.filter((part) => part.length >= SHORTEST_IN_HEX && !/^(0x)?0*$/.test(part))
    this.#inText = anyOf(known.flatMap((part) => [part, encodeURIComponent(part), ...inBase64(part)]))
    this.#inHex = anyOf(
      keys.flatMap((part) => [
        Buffer.from(part).toString('hex'),
        ...(/^(0x)?[\da-f]+$/i.test(part) ? [part.replace(/^0x/, '')] : []),
      ]),
    )
  }

  hideInCalls(calls: readonly Exchange[]): Exchange[] {
    const hideInValue = (_: string, value: unknown): unknown =>
      typeof value === 'string' ? this.#hideIn(value) : value
    return calls.map(({ request: { method, params }, reply, attestation }) => ({
      request: { method, params: this.hide(params) },
      reply: 'result' in reply ? { result: this.hide(reply.result) } : { error: this.hide(reply.error) },
      // Its keys are fixed, and one of them could be a word in a URL.
      attestation: attestation && JSON.parse(JSON.stringify(attestation), hideInValue),
    }))
  }

  /** A copy of the JSON without secrets. Hex keeps its length. It does not recurse, since a reply may nest deeply. */
  hide<T>(json: T): T {
    const open: [source: object, copy: object][] = []
    const copyOf = (value: unknown): unknown => {
      if (typeof value === 'string') return this.#hideIn(value)
      // JSON would write `1e999` as null, which is no lie.
      if (typeof value === 'number' && !Number.isFinite(value)) return String(value)
      if (typeof value !== 'object' || value === null) return value
      const copy = Array.isArray(value) ? [] : {}
      open.push([value, copy])
      return copy
    }
    const whole = copyOf(json)
    for (let next = open.pop(); next; next = open.pop()) {
      const [source, copy] = next
      if (Array.isArray(copy)) for (const item of source as unknown[]) copy.push(copyOf(item))
      else
        for (const [key, value] of Object.entries(source))
          Object.defineProperty(copy, this.#hideIn(key), { ...OWN_FIELD, value: copyOf(value) })
    }
    return whole as T
  }

  #hideIn(text: string): string {
    const plain = HEX.test(text) ? text : hideUrls(this.#inText ? text.replace(this.#inText, '<key>') : text)
    return this.#inHex ? plain.replace(this.#inHex, ({ length }) => FILLER.repeat(length)) : plain
  }
}

function partsOf({ url, headers }: UpstreamConfig): string[] {
  const { host, hostname, username, password, pathname, search } = new URL(url)
  const whole = [url, host, hostname, `${username}:${password}`, ...Object.values(headers)]
  const pieces = [
    hostname.split('.')[0] ?? '',
    username,
    password,
    ...pathname.split(/[/=;]/),
    ...search.split(/[?&;]/).map((pair) => pair.slice(pair.indexOf('=') + 1)),
    ...Object.values(headers).flatMap((value) => value.split(/[\s=;,]/)),
  ]
  return [...whole, ...pieces].flatMap((part) => [part, percentDecode(part)])
}

/** Inside longer base64, a text starts at one of three offsets. Its edges depend on its neighbours, and are cut. */
function inBase64(text: string): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(text)])
    const [start, end] = [Math.ceil((4 * offset) / 3), Math.floor((4 * bytes.length) / 3)]
    return (['base64', 'base64url'] as const).map((encoding) => bytes.toString(encoding).slice(start, end))
  })
}

function anyOf(texts: readonly string[]): RegExp | undefined {
  const longestFirst = [...new Set(texts)].sort((a, b) => b.length - a.length)
  const pattern = longestFirst.map((text) => text.replace(/\W/g, '\\$&')).join('|')
  return pattern ? new RegExp(pattern, 'gi') : undefined
}
