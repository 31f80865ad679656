// What the EVM's thread runs.
import '../node/platform.ts'
import { execute } from '../execution/evm/engine/execute.ts'
import type { EvmInput } from '../execution/evm/messages.ts'
import { type JobMessage, packError, type ResultMessage } from '../node/workers/messages.ts'

export default function answerJob({ input }: JobMessage): Promise<ResultMessage> {
  return execute(input as EvmInput).then(
    (output) => ({ output }),
    (error: Error) => ({ error: packError(error) }),
  )
}
