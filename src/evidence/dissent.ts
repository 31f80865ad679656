// A minority answer in a vote. Honest clients differ in many ways, so it counts only where it differs in substance.

import { createHash } from 'node:crypto'
import { operatorsOf } from '../config/operators.ts'
import { ABSENT, fieldOf, shapeOf } from '../quorum/json-equivalence.ts'
import { type Hex, toHex } from '../runtime/bytes.ts'
import { REVERTED, readExecutionError } from '../upstream/execution-error.ts'
import type { Exchange } from '../upstream/send.ts'
import type { IsEssential, Upstream } from '../upstream/upstream.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'
import { type Case, callsTo } from './case.ts'
import { spellingOf } from './difference.ts'
import { NotShown, type Vote } from './format.ts'
import type { Secrets } from './secrets.ts'

export interface Voice {
  readonly upstream: string
  readonly operator: string
  readonly calls: readonly Exchange[]
}

export interface Poll {
  readonly method: string
  readonly quorum: number
  readonly voices: readonly Voice[]
  readonly isEssential?: IsEssential | undefined
}

type Field = Vote['field']
type Said = Voice & { readonly value: unknown }

const BARE_REVERT = 'a revert with 0x'
const DIALECT: ReadonlySet<string> = new Set(
  `size totalDifficulty gasPrice effectiveGasPrice revertReason blockTimestamp creationMethod gasUsedRatio
  baseFeePerBlobGas blobGasUsedRatio`.split(/\s+/),
)
/** Tracers, and the gas caps of calls, are each node's own. */
const GAS: ReadonlySet<string> = new Set(['gas', 'gasUsed', 'gasCost', 'refund', 'maxUsedGas'])
const LONGEST_SHOWN = 80

class Revert {
  readonly data: Hex | undefined

  constructor(data: Hex | undefined) {
    this.data = data
  }
}

/** Whether the calls can only be about this block. Otherwise lag or a fork would explain any answer. */
export function namesBlock({ header, isFinal, calls }: Omit<Case, 'truth' | 'rules'>): boolean {
  return calls.some(({ request: { method, params }, reply }) => {
    const asked = JSON.stringify(params)
    if (asked.includes(header.hash)) return true
    if (method === 'eth_getTransactionReceipt')
      return 'result' in reply && Object(reply.result).blockHash === header.hash
    return isFinal && (asked.includes(`"${header.fields.number}"`) || /^(trace|debug)_/.test(method))
  })
}

/** The first field on which a quorum is against this upstream, if there is one. */
export function findDissent(upstream: string, { method, quorum, voices, isEssential }: Poll): Vote | undefined {
  const field: Field = []
  const suspect = voices.find((voice) => voice.upstream === upstream)
  const counts = (own: string, agreed: string, owner: Claims): boolean => {
    const key = keyOf(field, method)
    if (field.length === 0)
      return !(own.startsWith('a revert') && [own, agreed].includes(BARE_REVERT) && agreed.startsWith('a revert'))
    if (DIALECT.has(key) || (isEssential ? !isEssential(key, owner) : GAS.has(key))) return false
    if (own !== ABSENT && agreed !== ABSENT) return true
    return ['calls', 'error', ...(isEssential ? ['logs'] : [])].includes(key) && ![own, agreed].includes('a list of 0')
  }
  const walk = (said: readonly Said[], owner: Claims): Vote | undefined => {
    const forms = said.map(({ value }) => formOf(value, keyOf(field, method)))
    const backersOf = (form: string): Said[] => said.filter((_, index) => forms[index] === form)
    const own = forms[said.findIndex((each) => each.upstream === upstream)] as string
    const [agreed = own] = [...new Set([own, ...forms])].sort((a, b) => votesOf(backersOf(b)) - votesOf(backersOf(a)))
    const backers = backersOf(agreed)
    if (votesOf(backers) < quorum) return undefined
    if (own !== agreed) {
      const others = backers.filter(({ operator }) => operator !== suspect?.operator)
      if (votesOf(others) < quorum || !counts(own, agreed, owner)) return undefined
      const answers = said.map((each, index) => ({ ...namesOf(each), hash: hashOf(forms[index] as string) }))
      return { method, quorum, field: [...field], agreed, answers }
    }
    const whole = backers[0]?.value
    if (typeof whole !== 'object' || !whole || whole instanceof Revert) return undefined
    const keys = Array.isArray(whole)
      ? whole.keys()
      : new Set(backers.flatMap(({ value }) => Object.keys(value as Claims)))
    for (const key of keys) {
      field.push(key)
      const parts = backers.map((each) => ({ ...each, value: fieldOf(each.value, key) }))
      const found = walk(parts, Array.isArray(whole) ? owner : (whole as Claims))
      if (found) return found
      field.pop()
    }
    return undefined
  }
  const said = voices
    .map((voice) => ({ ...voice, value: answerIn(voice.calls, method) }))
    .filter(({ value }) => !isAbsent(value))
  const own = said.find((each) => each.upstream === upstream)?.value
  // An empty list is how many nodes say that they lack the block.
  return own === undefined || (Array.isArray(own) && own.length === 0) ? undefined : walk(said, {})
}

/** Recomputes the dissenter's answer from its reply, counts the votes, and words the difference. */
export function describeDissent(suspect: Voice, { method, quorum, field, agreed, answers }: Vote): string {
  const whole = answerIn(suspect.calls, method)
  const own = formOf(field.reduce(fieldOf, whole), keyOf(field, method))
  const listed = answers.filter(({ upstream }) => upstream === suspect.upstream)
  if (
    isAbsent(whole) ||
    listed.length !== 1 ||
    listed[0]?.operator !== suspect.operator ||
    listed[0].hash !== hashOf(own)
  ) {
    throw new NotShown('the reply is not the answer that the vote lists for this upstream')
  }
  const votes = votesOf(
    answers.filter(({ hash, operator }) => hash === hashOf(agreed) && operator !== suspect.operator),
  )
  if (own === agreed) throw new NotShown('the reply gives the agreed answer')
  if (votes < quorum) throw new NotShown(`the agreed answer has ${votes} of the ${quorum} votes that it needs`)
  const place = field.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('')
  const [given, wanted] = [own, agreed].map((form) =>
    form.length > LONGEST_SHOWN ? `${form.slice(0, 42)}… (hash ${hashOf(form).slice(0, 10)})` : form,
  )
  return `its answer to ${method}${place && ` at ${place}`} is ${given}, and that of ${votes} operator${votes === 1 ? '' : 's'} is ${wanted}`
}

/** A result or a revert. Any other error says more about the node than about the call. */
function answerIn(calls: readonly Exchange[], method: string): unknown {
  const singles = method === 'eth_getBlockReceipts' ? callsTo(calls, 'eth_getTransactionReceipt') : []
  if (singles.length > 0) return singles.map((call) => answerIn([call], call.request.method) ?? undefined)
  const reply = callsTo(calls, method).at(-1)?.reply ?? { result: undefined }
  if ('result' in reply) return reply.result
  const judgement = isRecord(reply.error) ? readExecutionError(reply.error) : undefined
  return judgement?.code === REVERTED ? new Revert(judgement.data) : undefined
}

/** What two values must share to be compared further. This is the text that is hashed. */
function formOf(value: unknown, key: string): string {
  if (value instanceof Revert) return `a revert with ${value.data}`
  // Each client has its own words for one failure.
  if (key === 'error') return isAbsent(value) || value === '' ? ABSENT : 'an error'
  return shapeOf(value, (scalar) => spellingOf(scalar, key === 'output' || key === 'returnData' ? 'data' : key))
}

function keyOf(field: Field, method: string): string {
  const key = field.findLast((step) => typeof step === 'string')
  return key ?? (['eth_call', 'eth_getCode'].includes(method) ? 'data' : '')
}

function namesOf({ upstream, operator }: Voice): Pick<Voice, 'upstream' | 'operator'> {
  return { upstream, operator }
}

function votesOf(voices: readonly { readonly operator: string }[]): number {
  return operatorsOf(voices).length
}

function hashOf(form: string): Hex {
  return toHex(createHash('sha256').update(form).digest())
}

/** A vote's hashes are of the replies as a file would show them, so secrets are hidden first. */
export function voicesOf(heard: ReadonlyMap<Upstream, readonly Exchange[]>, secrets: Secrets): Voice[] {
  return [...heard].map(([{ name, operator }, calls]) => ({
    upstream: name,
    operator,
    calls: secrets.hideInCalls(calls),
  }))
}
