import { type BillingConfig, BUDGET_PERIODS, type BudgetConfig, type UpstreamConfig, WHEN_SPENT } from '../config.ts'
import { Parser } from './parser.ts'
import {
  amount,
  label,
  methodPattern,
  oneOf,
  positiveNumber,
  scalar,
  share,
  urlOf,
  wholeNumber,
  yesOrNo,
} from './scalars.ts'
import { isMapping, section } from './section.ts'

export type WithOptional<T, K extends keyof T> = Omit<T, K> & { readonly [P in K]?: T[P] | undefined }

export type RawUpstream = WithOptional<Omit<UpstreamConfig, 'billing'>, 'name' | 'operator'> & {
  readonly billing?: RawBilling | undefined
  readonly attest?: boolean | undefined
}
type RawBilling = Omit<BillingConfig, 'budget'> & {
  readonly budget?: WithOptional<BudgetConfig, 'account'> | undefined
}
export type RawBeacon = Pick<RawUpstream, 'name' | 'operator' | 'url' | 'rateLimit' | 'headers'>

export const DEFAULT_SAMPLE = '10%'
const MAX_PRICED_METHODS = 256

const HEADER_NAME = /^(?!(connection|content-length|transfer-encoding|upgrade|keep-alive|expect)$)[\w-]+$/i

/** No name or value is quoted in the message: a slip can put a key in either. */
const headers: Parser<Record<string, string>> = new Parser((input, report) => {
  const entries = Object.entries(isMapping(input) ? input : { '': '' })
  const isValid = entries.every(
    ([name, value]) => HEADER_NAME.test(name) && typeof value === 'string' && /^[ -~]+$/.test(value),
  )
  if (isValid) return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), String(value).trim()]))
  return void report('expected a mapping from header names, such as Authorization, to one line of ASCII each')
})

/** Undefined is what a program passes for a variable that is not set. */
function orBareUrl(input: unknown): unknown {
  return typeof input === 'string' || input === undefined ? { url: input } : input
}

/** One number stands for all methods. */
const units: Parser<Record<string, number>> = new Parser((input, report) => {
  const entries = Object.entries(isMapping(input) ? input : { '*': input })
  const isPattern = ([key]: [string, unknown]): boolean => key === '*' || methodPattern.parse(key).value === key
  if (entries.length > MAX_PRICED_METHODS || !entries.every(isPattern))
    return void report(
      `expected at most ${MAX_PRICED_METHODS} keys, each a method name, its start followed by *, or "*"`,
    )
  return Object.fromEntries(
    entries.map(([key, value]) => [key, amount.read(value, (message) => report(message, key)) as number]),
  )
})

const billing: Parser<RawBilling> = section({
  units: units.default({}),
  price: amount.default('0'),
  budget: section({
    units: wholeNumber(1),
    per: oneOf(BUDGET_PERIODS),
    startDay: wholeNumber(1, 28).default('1'),
    warnAt: share.default('80%'),
    whenSpent: oneOf(WHEN_SPENT).default('reserve'),
    account: label.optional(),
  }).optional(),
})

/** 0 for an upstream that is not on trial. */
const trial: Parser<number> = scalar('true, false, or the share of the calls to check it on, such as 10%', (text) => {
  const isOn = yesOrNo.parse(text).value
  return isOn === false ? 0 : share.parse(isOn ? DEFAULT_SAMPLE : text).value
})

export const upstream: Parser<RawUpstream> = section({
  name: label.optional(),
  url: urlOf('an http, https, ws or wss URL', /^(http|ws)s?:\/\/\S+$/i),
  operator: label.optional(),
  sendTransactions: yesOrNo.default('true'),
  rateLimit: positiveNumber.optional(),
  maxConcurrency: wholeNumber(1, 1024).default('32'),
  batchSize: wholeNumber(1, 1000).default('32'),
  priority: wholeNumber(0, 1000).default('0'),
  trial: trial.default('false'),
  billing: billing.optional(),
  attest: yesOrNo.optional(),
  headers: headers.default({}),
}).preprocess(orBareUrl)

export const beacon: Parser<RawBeacon> = section({
  name: label.optional(),
  // Two URLs joined by a comma would parse as one, and send the second's key to the first's host.
  url: urlOf('one http or https URL', /^(?!.*[,;]https?:\/\/)https?:\/\/\S+$/i),
  operator: label.optional(),
  rateLimit: positiveNumber.optional(),
  headers: headers.default({}),
}).preprocess(orBareUrl)
