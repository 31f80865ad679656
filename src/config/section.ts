import { z } from 'zod'

/** Absent, or "nothing" as YAML and an empty variable spell it. */
export function isUnset(input: unknown): boolean {
  return input === undefined || input === null || (typeof input === 'string' && /^(|~|null)$/i.test(input.trim()))
}

export function isMapping(input: unknown): input is Record<string, unknown> {
  return typeof input === 'object' && input !== null && !Array.isArray(input)
}

/** `chainId`, `chainID` and `chain_id` are one key. */
export function keyStem(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '')
}

/** A mapping with exactly these keys, in any letter case. A misspelt key would silently drop a safeguard. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape)
  const normalizeKeys = (input: unknown, context: z.RefinementCtx): unknown => {
    if (!isMapping(input)) return input
    const entries = new Map<string, unknown>()
    for (const [written, value] of Object.entries(input)) {
      const key = known.find((name) => keyStem(name) === keyStem(written))
      const message = key ? `is given twice, as ${key}` : `unknown key; expected one of: ${known.join(', ')}`
      if (!key || entries.has(key)) context.addIssue({ code: 'custom', path: [redactKey(written)], message })
      else entries.set(key, isUnset(value) ? undefined : value)
    }
    return Object.fromEntries([...entries].filter(([, value]) => value !== undefined))
  }
  return z.preprocess(normalizeKeys, z.object(shape, { error: `expected a mapping with the keys ${known.join(', ')}` }))
}

export function listOf<T>(what: string, item: z.ZodType<T>, most: number, least = 1): z.ZodType<T[]> {
  const error = `expected a list of ${least} to ${most} ${what}`
  return z.array(item, { error }).min(least, { error }).max(most, { error })
}

/** Shortens an unknown key for a message: a missing colon or space can turn a URL, with its secret, into a key. */
function redactKey(key: string): string {
  const [word = ''] = /^[\w-]{0,24}/.exec(key) ?? []
  return word === key ? key : `${word}...`
}
