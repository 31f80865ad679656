import fc from 'fast-check'
import { expect } from 'vitest'
import { JsonTooComplex, parseJson, stringifyJson } from '../../src/runtime/json.ts'
import { byteChange, changedBytes } from './changes.ts'
import { fuzz } from './fuzz.ts'

/** What a scan could take for structure. */
const tricky = fc.string({ unit: fc.constantFrom(...'"\\[]{},:1e- \n\ufeffé') })
const { json: anyJson } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 5 },
    fc.oneof(tricky, fc.jsonValue({ maxDepth: 0, stringUnit: 'binary' })),
    fc.array(tie('json'), { maxLength: 4 }),
    fc.dictionary(tricky, tie('json'), { maxKeys: 4 }),
  ),
}))
const anyText = fc.tuple(anyJson, fc.nat(2)).map(([json, indent]) => JSON.stringify(json, null, indent))

function outcomeOf(parse: () => unknown): unknown {
  try {
    return { value: parse() }
  } catch (error) {
    return (error as Error).constructor
  }
}

/** An empty list or object counts as holding one value. */
function measure(json: unknown): { depth: number; values: number } {
  if (typeof json !== 'object' || json === null) return { depth: 0, values: 0 }
  const parts = Object.values(json).map(measure)
  return {
    depth: 1 + Math.max(0, ...parts.map(({ depth }) => depth)),
    values: parts.reduce((sum, { values }) => sum + values, parts.length || 1),
  }
}

fuzz('within its limits, parseJson takes and refuses what JSON.parse does', { runs: 500 }, () => {
  const damaged = fc.tuple(anyText, byteChange).map(([text, change]) => `${changedBytes(Buffer.from(text), change)}`)
  return fc.property(fc.oneof(anyText, damaged, tricky), (text) => {
    expect(outcomeOf(() => JSON.parse(stringifyJson(parseJson(text, { depth: 100, values: 1e6 }))))).toEqual(
      outcomeOf(() => JSON.parse(JSON.stringify(JSON.parse(text)))),
    )
  })
})

fuzz('no string hides structure from the limits, or counts towards them', { runs: 300 }, () =>
  fc.property(anyText, (inner) => {
    const text = `[${inner}]`
    const { depth, values } = measure(JSON.parse(text))
    expect(stringifyJson(parseJson(text, { depth, values }))).toBe(JSON.stringify(JSON.parse(text)))
    expect(() => parseJson(text, { depth: depth - 1, values })).toThrow(JsonTooComplex)
    expect(() => parseJson(text, { depth, values: values - 1 })).toThrow(JsonTooComplex)
  }),
)
