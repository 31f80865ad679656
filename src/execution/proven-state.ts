import type { ProvenState } from '../consensus/anchor/source.ts'
import { type Hex, toWord } from '../runtime/bytes.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Account } from '../verify/account.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { noProof, type State } from './state.ts'

/** The state as an anchor reads it: where no upstream offers a proof it is refused at once, and never voted on. */
export function provenStateOf(state: State): ProvenState {
  const account = async (
    header: TrustedHeader,
    address: Hex,
    keys: readonly Hex[],
    request: RequestContext,
  ): Promise<Account> => {
    const proven = await state.account({ header, address, request, needsProof: false }, keys)
    if (!proven) throw noProof(header)
    return proven.value
  }
  return {
    slots: async (...args: Parameters<ProvenState['slots']>) =>
      (await account(...args)).slots.map(({ value }) => toWord(value)),
    code: async (header: TrustedHeader, address: Hex, request: RequestContext) =>
      (await state.code({ header, address, request, needsProof: true })).value,
  }
}
