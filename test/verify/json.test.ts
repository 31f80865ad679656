import { expect, test } from 'vitest'
import { JsonTooComplex, parseJson } from '../../src/runtime/json.ts'

const limits = { depth: 3, values: 6 }

test.each(['[[[1]]]', '[1,2,3,4,5,6]', '[[],[]]', '["[[[[,,,,,,,"]', '["\\"[[[["]'])(
  '%s is within the limits',
  (text) => {
    expect(parseJson(text, limits)).toEqual(JSON.parse(text))
  },
)

test.each(['[[[[1]]]]', '{"a":{"a":{"a":{}}}}', '[1,2,3,4,5,6,7]', '["\\\\",[[[]]]]'])('%s is too complex', (text) => {
  expect(() => parseJson(text, limits)).toThrow(JsonTooComplex)
})

test.each(['', '["open', '<html>'])('the text %j is a syntax error', (text) => {
  expect(() => parseJson(text, limits)).toThrow(SyntaxError)
})
