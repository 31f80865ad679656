import type { ChainConfig, MethodsConfig } from '../config/config.ts'
import { matchesMethod } from '../config/method-patterns.ts'
import { checkAssurance, restingOn } from '../quorum/assured.ts'
import { Refusal } from '../quorum/refusal.ts'
import { type Answer, basisOf, outcomeAnswer } from './answer.ts'
import { RpcError } from './errors.ts'
import type { Method } from './method.ts'
import { voteAtLatest } from './methods/calls.ts'
import { asArguments } from './params.ts'
import { METHODS, type MethodEntry } from './table.ts'

/** The method table, with what one chain's `methods` adds and bars, held to its `minAssurance` and `minBasis`. */
export function methodsOf({ methods, minAssurance, minBasis }: ChainConfig): ReadonlyMap<string, Method> {
  const all = [
    ...METHODS,
    ...methods.agreed.map((name) => [name, { assurance: 'agreed', run: byVote(name) }] as const),
    ...methods.unverified.map((name) => [name, { assurance: 'unverified', run: passedThrough(name) }] as const),
  ]
  const allowed = all.filter(([name]) => !methods.barred.some((pattern) => matchesMethod(pattern, name)))
  const guarded = (entry: MethodEntry): Method => {
    const run = minAssurance ? atLeast(minAssurance, entry) : entry.run
    return minBasis === 'consensus' ? signedOnly(run) : run
  }
  return new Map(allowed.map(([name, entry]) => [name, guarded(entry)]))
}

/** What in `methods` weakens a built-in method, or does nothing. */
export function warningsAboutMethods(methods: MethodsConfig): string[] {
  const added = [...methods.agreed, ...methods.unverified]
  const replaced = added.filter((name) => METHODS.has(name))
  const idle = methods.barred.filter(
    (pattern) => ![...METHODS.keys(), ...added].some((name) => matchesMethod(pattern, name)),
  )
  return [
    ...replaced.map((name) => `${name} is listed under methods, so its own checks are off`),
    ...idle.map((pattern) => `methods.barred has ${pattern}, which matches no method that would be served`),
  ]
}

/** Its parameters may name any block, so it never has the basis of a signed one. */
function byVote(method: string): Method {
  return async (services, request, json) =>
    outcomeAnswer(restingOn(await voteAtLatest(services, request, { method, params: asArguments(json) }), ['quorum']))
}

function passedThrough(method: string): Method {
  return async ({ execution }, request, json) =>
    outcomeAnswer(await execution.calls.passThrough({ method, params: asArguments(json) }, request))
}

function atLeast(minimum: 'proven' | 'agreed', { run, assurance: best }: MethodEntry): Method {
  return async (...args) => {
    checkAssurance(best, minimum)
    const result = await run(...args).catch((error: unknown) => {
      if (error instanceof RpcError) checkAssurance(error.assurance, minimum)
      throw error
    })
    checkAssurance(result.assurance, minimum)
    return result
  }
}

/** `consensus/` gives no other header under `minBasis`. This holds every answer to that once more, on its way out. */
function signedOnly(run: Method): Method {
  return async (services, ...rest) => {
    const check = (about: Answer | RpcError): void => {
      if (basisOf(about, services.consensus.canonical) === 'quorum')
        throw new Refusal('belowMinBasis', 'it would rest only on a quorum, and minBasis is consensus')
    }
    const result = await run(services, ...rest).catch((error: unknown) => {
      if (error instanceof RpcError) check(error)
      throw error
    })
    check(result)
    return result
  }
}
