// A minority answer in a vote. Honest clients differ in many ways, so it counts only where it differs in substance.

import { createHash } from 'node:crypto'
import { operatorsOf } from '../config/operators.ts'
import { ABSENT, canonicalDecimal, fieldOf, shapeOf } from '../quorum/json-equivalence.ts'
import { type Hex, toHex } from '../runtime/bytes.ts'
import { REVERTED, readExecutionError } from '../upstream/execution-error.ts'
import type { Exchange } from '../upstream/send.ts'
import type { FaultReport, Upstream } from '../upstream/upstream.ts'
import { type Claims, isAbsent, isRecord } from '../verify/claims.ts'
import { type CheckInput, callsTo } from './checks/input.ts'
import { spellingOf } from './difference.ts'
import { NotShown, type RecordedVote } from './format.ts'
import type { Secrets } from './secrets.ts'

/** One upstream in a vote, and its calls with secrets hidden. */
export interface Voter {
  readonly upstream: string
  readonly operator: string
  readonly calls: readonly Exchange[]
}

interface VoteInput extends NonNullable<FaultReport['vote']> {
  readonly quorum: number
  readonly voters: readonly Voter[]
}

type FieldPath = RecordedVote['field']
type VoterValue = Voter & { readonly value: unknown }

const BARE_REVERT = 'a revert with 0x'
/** Fields on which honest clients differ, in a vote that does not say which of its fields count. */
const CLIENT_SPECIFIC: ReadonlySet<string> = new Set(
  `size totalDifficulty gasPrice effectiveGasPrice revertReason blockTimestamp creationMethod gasUsedRatio
  baseFeePerBlobGas blobGasUsedRatio`.split(/\s+/),
)
/** Gas fields, which depend on each node's tracer and gas cap. */
const GAS: ReadonlySet<string> = new Set(['gas', 'gasUsed', 'gasCost', 'refund', 'maxUsedGas'])
const LONGEST_SHOWN = 80

class Revert {
  readonly data: Hex | undefined

  constructor(data: Hex | undefined) {
    this.data = data
  }
}

/** Whether the calls can only be about this block. Otherwise lag or a fork would explain any answer. */
export function namesBlock({ header, isFinal, calls }: Omit<CheckInput, 'truth' | 'rules'>): boolean {
  return calls.some(({ request: { method, params }, reply }) => {
    const asked = JSON.stringify(params)
    if (asked.includes(header.hash)) return true
    if (method === 'eth_getTransactionReceipt')
      return 'result' in reply && Object(reply.result).blockHash === header.hash
    if (method === 'eth_getBlockByNumber' && 'result' in reply && Object(reply.result).hash === header.hash) return true
    return isFinal && (asked.includes(`"${header.fields.number}"`) || /^(trace|debug)_/.test(method))
  })
}

/** The first field on which a quorum is against this upstream, if there is one. */
export function findDissent(upstream: string, input: VoteInput): RecordedVote | undefined {
  const { method, quorum, voters, isEssential } = input
  const field: FieldPath = []
  const dissenter = voters.find((voter) => voter.upstream === upstream)
  const isSubstantial = (own: string, agreed: string, owner: Claims): boolean => {
    const key = keyOf(field, method)
    if (field.length === 0)
      return !(own.startsWith('a revert') && [own, agreed].includes(BARE_REVERT) && agreed.startsWith('a revert'))
    if (isEssential ? !isEssential(key, owner) : CLIENT_SPECIFIC.has(key) || GAS.has(key)) return false
    if (own !== ABSENT && agreed !== ABSENT) return true
    return ['calls', 'error', ...(isEssential ? ['logs'] : [])].includes(key) && ![own, agreed].includes('a list of 0')
  }
  /** The objects and lists on the way to `field`. There is no recursion, since a trace may nest deeply. */
  const open: { backers: VoterValue[]; owner: Claims; keys: Iterator<string | number> }[] = []
  const visit = (values: readonly VoterValue[], owner: Claims): RecordedVote | undefined => {
    const forms = values.map(({ value }) => formOf(value, keyOf(field, method)))
    const backersOf = (form: string): VoterValue[] => values.filter((_, index) => forms[index] === form)
    const own = forms[values.findIndex((each) => each.upstream === upstream)] as string
    const [agreed = own] = [...new Set([own, ...forms])].sort((a, b) => votesOf(backersOf(b)) - votesOf(backersOf(a)))
    const backers = backersOf(agreed)
    if (votesOf(backers) < quorum) return undefined
    if (own !== agreed) {
      const others = backers.filter(({ operator }) => operator !== dissenter?.operator)
      if (votesOf(others) < quorum || !isSubstantial(own, agreed, owner)) return undefined
      const hashes = forms.map(hashOf)
      const answers = values.map(({ upstream, operator }, at) => ({ upstream, operator, hash: hashes[at] as Hex }))
      return { method, quorum, field: [...field], agreed, answers }
    }
    const whole = backers[0]?.value
    if (typeof whole !== 'object' || !whole || whole instanceof Revert) return undefined
    const namesIn = ({ value }: VoterValue): string[] => Object.keys(value as Claims)
    const keys = Array.isArray(whole) ? whole.keys() : new Set(backers.flatMap(namesIn)).keys()
    open.push({ backers, owner: Array.isArray(whole) ? owner : (whole as Claims), keys })
    return undefined
  }
  const values = voters
    .map((voter) => ({ ...voter, value: answerIn(voter.calls, method) }))
    .filter(({ value }) => !isAbsent(value))
  const own = values.find((each) => each.upstream === upstream)?.value
  // An empty list is how many nodes say that they lack the block.
  let found = own === undefined || (Array.isArray(own) && own.length === 0) ? undefined : visit(values, {})
  for (let whole = open.at(-1); whole && !found; whole = open.at(-1)) {
    const { done, value: key } = whole.keys.next()
    if (done) open.pop()
    else {
      field.splice(open.length - 1, field.length, key)
      const parts = whole.backers.map((each) => ({ ...each, value: fieldOf(each.value, key) }))
      found = visit(parts, whole.owner)
    }
  }
  return found
}

/** Recomputes the dissenter's answer from its reply, counts the votes, and words the difference. */
export function describeDissent(dissenter: Voter, { method, quorum, field, agreed, answers }: RecordedVote): string {
  const whole = answerIn(dissenter.calls, method)
  const own = formOf(field.reduce(fieldOf, whole), keyOf(field, method))
  const [listed, duplicate] = answers.filter(({ upstream }) => upstream === dissenter.upstream)
  if (isAbsent(whole) || duplicate || listed?.operator !== dissenter.operator || listed.hash !== hashOf(own))
    throw new NotShown('the reply is not the answer that the vote lists for this upstream')
  const backers = answers.filter(({ hash, operator }) => hash === hashOf(agreed) && operator !== dissenter.operator)
  const votes = votesOf(backers)
  if (own === agreed) throw new NotShown('the reply gives the agreed answer')
  if (votes < quorum) throw new NotShown(`the agreed answer has ${votes} of the ${quorum} votes that it needs`)
  const place = field.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('')
  const [given, wanted] = [own, agreed].map((form) =>
    form.length > LONGEST_SHOWN ? `${form.slice(0, 42)}… (hash ${hashOf(form).slice(0, 10)})` : form,
  )
  return `its answer to ${method}${place && ` at ${place}`} is ${given}, and that of ${votes} operator${votes === 1 ? '' : 's'} is ${wanted}`
}

/** The result of `method`, or its revert. Any other error says more about the node than about the call. */
function answerIn(calls: readonly Exchange[], method: string): unknown {
  const singles = method === 'eth_getBlockReceipts' ? callsTo(calls, 'eth_getTransactionReceipt') : []
  if (singles.length > 0) return singles.map((call) => answerIn([call], call.request.method) ?? undefined)
  const reply = callsTo(calls, method).at(-1)?.reply ?? { result: undefined }
  if ('result' in reply) return reply.result
  const error = isRecord(reply.error) ? readExecutionError(reply.error) : undefined
  return error?.code === REVERTED ? new Revert(error.data) : undefined
}

/** What two values must share to be compared further. This is the text that is hashed. */
function formOf(value: unknown, key: string): string {
  if (value instanceof Revert) return `a revert with ${value.data}`
  // Each client has its own words for one failure.
  if (key === 'error') return isAbsent(value) || value === '' ? ABSENT : 'an error'
  return shapeOf(canonicalDecimal(value, key), (scalar) =>
    spellingOf(scalar, key === 'output' || key === 'returnData' ? 'data' : key),
  )
}

function keyOf(field: FieldPath, method: string): string {
  const key = field.findLast((step) => typeof step === 'string')
  return key ?? (['eth_call', 'eth_getCode'].includes(method) ? 'data' : '')
}

function votesOf(voters: readonly { readonly operator: string }[]): number {
  return operatorsOf(voters).length
}

function hashOf(form: string): Hex {
  return toHex(createHash('sha256').update(form).digest())
}

/** A vote's hashes are of the replies as a file would show them, so secrets are hidden first. */
export function voterOf({ name, operator }: Upstream, calls: readonly Exchange[], secrets: Secrets): Voter {
  return { upstream: name, operator, calls: secrets.hideInCalls(calls) }
}
