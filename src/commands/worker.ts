// What each worker thread runs. It loads only the modules that define jobs, since every thread holds its own copy.
import { move, transferableSymbol, valueSymbol } from 'piscina'
import { buffersIn, type JobMessage, packError, type ResultMessage } from '../node/workers/messages.ts'
import { JOBS, LARGE_JOB } from '../runtime/jobs.ts'
import type { Job } from '../runtime/platform.ts'
import '../node/platform.ts'
import '../execution/logs/log-json.ts'
import '../rpc/list-jobs.ts'
import '../verify/jobs.ts'

/** Only an anchored chain needs BLS, and only a signer EIP-712. */
function loadJob(name: string): Promise<unknown> {
  return name === 'claimDigest' ? import('../attest/digest-job.ts') : import('../consensus/beacon/signature.ts')
}

export default async function answerJob(message: JobMessage): Promise<ResultMessage> {
  if (!JOBS.has(message.name)) await loadJob(message.name)
  try {
    buffersIn(message)
    const result = { output: (JOBS.get(message.name) as Job<unknown, unknown>).run(message.input) }
    const large = buffersIn(result).flatMap(({ length, buffer }) =>
      length >= LARGE_JOB && length === buffer.byteLength ? buffer : [],
    )
    return move({ [valueSymbol]: result, [transferableSymbol]: large } as never) as unknown as ResultMessage
  } catch (error) {
    return { error: packError(error as Error) }
  }
}
