// Version 1 of the evidence file. docs/evidence.md describes each field.

import { readFile, stat } from 'node:fs/promises'
import { z } from 'zod'
import { attestationSchema } from '../attest/format.ts'
import type { Hex } from '../runtime/bytes.ts'
import { parseJson, stringifyJson } from '../runtime/json.ts'
import { CHECKS } from '../verify/errors.ts'

const FORMAT = 'verirpc-evidence'
const FORMAT_VERSION = 1
export const FORMAT_KEYS = { format: FORMAT, version: FORMAT_VERSION } as const
/** Room for the largest reply that the proxy accepts by default, and for the verified data beside it. */
export const MAX_FILE_SIZE: number = 128 * 1024 * 1024
const LIMITS = { depth: 3200, values: 8 * 1024 * 1024 } as const

/** The file is something else, or of a version that is not known here. */
export class NotEvidence extends Error {}
/** The file is evidence, but does not show what it claims. */
export class NotShown extends Error {}

const hex = z.custom<Hex>((text) => typeof text === 'string' && /^0x[\da-f]*$/.test(text), 'expected lower-case hex')
const count = z.int().nonnegative()
const name = z.string().min(1).max(300)
const fields = z.record(z.string(), z.unknown())

const exchange = z.object({
  request: z.object({ method: name, params: z.array(z.unknown()) }),
  reply: z.union([z.strictObject({ result: z.unknown() }), z.strictObject({ error: z.unknown() })]),
  attestation: attestationSchema.optional(),
})

const truth = z.object({
  transactions: z.array(hex).optional(),
  withdrawals: z.array(hex).optional(),
  receipts: z.array(hex).optional(),
  uncles: z.array(fields).optional(),
  ancestors: z.array(fields).optional(),
  proof: fields.optional(),
  votedTransactions: z.array(fields).optional(),
})

const vote = z.object({
  method: name,
  quorum: count.positive(),
  field: z.array(z.union([z.string(), count])),
  agreed: z.string(),
  answers: z.array(z.object({ upstream: name, operator: name, hash: hex })),
})

const evidence = z.object({
  format: z.literal(FORMAT),
  version: z.literal(FORMAT_VERSION),
  kind: z.enum(['contradiction', 'dissent']),
  check: z.enum(CHECKS),
  difference: z.string().nullable(),
  upstream: name,
  operator: name,
  chain: z.object({ name, id: count, family: name }),
  block: z.object({ number: count, hash: hex, finalized: z.boolean() }),
  time: z.iso.datetime(),
  lastTime: z.iso.datetime(),
  count: count.positive(),
  agreedBy: z.object({ block: count, operators: z.array(name).readonly() }).nullable(),
  vote: vote.optional(),
  redacted: z.boolean(),
  header: fields,
  calls: z.array(exchange).min(1),
  truth,
})

export type Evidence = z.infer<typeof evidence>
export type EvidenceSummary = Omit<Evidence, 'redacted' | 'header' | 'calls' | 'truth'>
export type WrittenTruth = z.infer<typeof truth>
export type RecordedVote = z.infer<typeof vote>

/** What a person reads comes first, and is indented. The bulk takes a line a field. */
export function formatEvidence({ calls, truth, ...summary }: Evidence): string {
  const head = JSON.stringify(summary, undefined, 2).slice(0, -'\n}'.length)
  return `${head},\n  "calls": ${stringifyJson(calls)},\n  "truth": ${stringifyJson(truth)}\n}\n`
}

export function parseEvidence(bytes: Uint8Array): Evidence {
  return asEvidence(readJson(bytes))
}

export function asEvidence(json: unknown): Evidence {
  const { format, version } = Object(json) as Record<string, unknown>
  if (format !== FORMAT) throw new NotEvidence(`it is not evidence: "format" is not "${FORMAT}"`)
  if (typeof version === 'number' && version > FORMAT_VERSION)
    throw new NotEvidence(`it is of version ${version}, which needs a newer verirpc`)
  const { data, error } = evidence.safeParse(json)
  if (data) return data
  const [{ path, message }] = error.issues as [z.core.$ZodIssue]
  throw new NotShown(`${path.join('.')}: ${message}`)
}

function readJson(bytes: Uint8Array): unknown {
  try {
    return parseJson(new TextDecoder().decode(bytes), LIMITS)
  } catch (error) {
    throw new NotEvidence(`it is ${error instanceof SyntaxError ? 'not JSON' : (error as Error).message}`)
  }
}

export async function readEvidence(path: string): Promise<Evidence> {
  return asEvidence(await readJsonFile(path))
}

/** Within the limits of an evidence file. */
export async function readJsonFile(path: string): Promise<unknown> {
  const unreadable = ({ code }: NodeJS.ErrnoException): never => {
    throw new NotEvidence(code === 'ENOENT' ? 'there is no such file' : `it cannot be read (${code})`)
  }
  const stats = await stat(path).catch(unreadable)
  if (!stats.isFile()) throw new NotEvidence('it is not a file')
  if (stats.size > MAX_FILE_SIZE) throw new NotEvidence(`it is larger than ${MAX_FILE_SIZE / 1024 ** 2} MiB`)
  return readJson(await readFile(path).catch(unreadable))
}
