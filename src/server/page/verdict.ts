// Whether a chain's URL is safe to use now. The page is green only if nothing here speaks against that.
import type { ChainConfig } from '../../config/config.ts'
import { majorityOf, operatorsOf, trustsNobody } from '../../config/operators.ts'
import type { ChainStatus, UpstreamStatus } from '../../runtime/status.ts'
import { count, duration, time } from './html.ts'

/** The page has the head polled every 2 s. */
const UNCONFIRMED_SECONDS = 5

export interface Notice {
  readonly level: 'good' | 'warn' | 'bad'
  readonly title: string
  readonly text: string
}

type Maybe = Notice | false | null | undefined

/** The worst first, and never none. */
export function verdictOn(status: ChainStatus, config: ChainConfig, isClosing: boolean): [Notice, ...Notice[]] {
  const all = [
    isClosing && bad('Shutting down', 'This process is about to end, and calls to it will fail.'),
    status.observing &&
      bad(
        'Not verifying',
        `It is in observing mode: every answer is the unverified word of ${status.observing.upstream.name}.`,
      ),
    outage(status) ?? stall(status) ?? lead(status),
    ...weaknesses(status, config),
  ].filter((finding) => !!finding)
  return [all[0] ?? { level: 'good', title: 'Ready', text: promiseOf(status) }, ...all.slice(1)]
}

function promiseOf({ minBasis, quorum, operators }: ChainStatus): string {
  const basis =
    minBasis === 'consensus'
      ? "Only blocks that the chain's validators have vouched for are served"
      : `${quorum} of ${operators} operators must agree on each block`
  return `${basis}. Answers are proven against that block or voted on, and what cannot be checked is refused.`
}

/** The chain itself takes `timeout` to give up, but its upstreams show an outage at once. */
function outage({
  ready,
  halted,
  reason,
  head,
  anchor,
  quorum,
  upstreams,
  observing,
}: ChainStatus): Notice | undefined {
  const fate = observing ? 'Without observing, requests would be refused' : 'Requests are refused'
  if (!ready) return bad(halted ? 'Halted' : 'Not ready', `${fate}: ${reason}.`)
  const isUp = ({ condition: { kind }, benched }: UpstreamStatus): boolean =>
    kind === 'spent' ? !benched : kind !== 'failing' && kind !== 'paused'
  const [up, needed] = [operatorsOf(upstreams.filter(isUp)).length, anchor?.up ? 1 : quorum]
  if (up < needed) return bad('Not ready', `Too few operators answer: ${up}, of the ${needed} that it needs.`)
  const unconfirmed = head?.confirmedSeconds ?? 0
  return unconfirmed > UNCONFIRMED_SECONDS
    ? warn('Checking', `No quorum has confirmed the head for ${duration(unconfirmed)}.`)
    : undefined
}

function stall({ head }: ChainStatus): Notice | undefined {
  if (!head?.stalled) return undefined
  const cause = 'The chain has stopped, or a quorum of the providers has.'
  return warn(
    'The head has stalled',
    `The newest block is ${duration(head.ageSeconds)} old, so answers may be out of date. ${cause}`,
  )
}

function lead({ upstreams }: ChainStatus): Notice | undefined {
  const ahead = upstreams.find(({ condition }) => condition.kind === 'ahead')
  return (
    ahead && warn('The head may be behind', `${ahead.name} ${ahead.condition.detail}, so answers may be out of date.`)
  )
}

function weaknesses(status: ChainStatus, config: ChainConfig): Maybe[] {
  const { ready, quorum, operators, spareOperators, upstreams, anchor, minBasis, unknownForms, unknownFork } = status
  const fit = operatorsOf(upstreams.filter(({ condition: { kind } }) => kind === 'ok' || kind === 'spent')).length
  const isWeak = (quorum === 1 || quorum < majorityOf(operators)) && !trustsNobody(config)
  const risk = minBasis === 'consensus' ? 'decide an answer that is voted on' : 'forge a block'
  const { unverified } = config.methods
  return [
    isWeak &&
      warn(
        quorum === 1 ? 'One operator is trusted' : 'A minority is trusted',
        `The quorum is ${count(quorum)} of ${count(operators)}, and so few can ${risk}.`,
      ),
    anchor &&
      !anchor.up &&
      ready &&
      warn('On the word of the quorum alone', `The anchor is failing: ${anchor.problem}.`),
    ...unknownForms.map(({ form, block, outcome, advice }) =>
      warn(
        'An unknown form',
        `Block ${block} has ${form}, which verirpc does not know, so it is ${outcome === 'voted' ? 'voted on' : 'refused'}. ${advice}.`,
      ),
    ),
    unknownFork &&
      warn(
        'An unknown fork',
        `A fork that this release does not list begins at ${time(unknownFork.time)}. ${unknownFork.advice}.`,
      ),
    unverified.length > 0 &&
      warn('Some methods are not verified', `They are passed through: ${unverified.join(', ')}.`),
    ready &&
      !outage(status) &&
      (spareOperators === 0 || fit <= (minBasis === 'consensus' ? 1 : quorum)) &&
      warn('No operator to spare', 'Answers are verified, but will be refused if one more operator fails.'),
  ]
}

function bad(title: string, text: string): Notice {
  return { level: 'bad', title, text }
}

function warn(title: string, text: string): Notice {
  return { level: 'warn', title, text }
}
