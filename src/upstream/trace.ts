// Writes down what an upstream is asked for a call that is being explained.
import type { TraceStep } from '../runtime/request.ts'
import type { QuerySubject } from './query-subject.ts'
import type { Send } from './send.ts'

/** A query keeps its own steps too, since a vote or a later check may change what is known of them. */
export function addStep(
  trace: TraceStep[],
  query: QuerySubject & { readonly description: string },
  upstream: string,
  startedAt: number,
): TraceStep {
  const step: TraceStep = {
    upstream,
    about: query.description,
    startedAt,
    endedAt: undefined,
    role: 'supply',
    problem: undefined,
    calls: 0,
  }
  trace.push(step)
  query.steps = [...(query.steps ?? []), step]
  return step
}

export function blameStep({ steps }: QuerySubject, upstream: string, problem: string): void {
  const last = steps?.findLast((step) => step.upstream === upstream)
  if (last) last.problem = problem
}

/** Also counts the calls in `step`. */
export function counting(send: Send, step: TraceStep): Send {
  const count = <T>(calls: number, reply: T): T => {
    step.calls += calls
    return reply
  }
  const { early } = send
  return Object.assign((...call: Parameters<Send>) => count(1, send(...call)), {
    large: (...call: Parameters<Send>) => count(1, send.large(...call)),
    batched: (...call: Parameters<Send>) => count(1, send.batched(...call)),
    all: (...[method, paramLists]: Parameters<Send['all']>) => count(paramLists.length, send.all(method, paramLists)),
    early: early && count(1, early),
  })
}
