// What checking a reply can end in. No message here quotes the reply, so all may be shown to a client.

/** The checks that an upstream can fail. The names are labels in metrics and logs. */
export const CHECKS = [
  'blockHash',
  'blockNumber',
  'transactionsRoot',
  'receiptsRoot',
  'withdrawalsRoot',
  'sha3Uncles',
  'stateRoot',
  'storageRoot',
  'codeHash',
  'feeHistory',
  'logsBloom',
  'logIndex',
  'transactionHash',
  'position',
  'sender',
  'recipient',
  'contractAddress',
  'gasUsed',
  'inventedLog',
  'missingLog',
  'outvoted',
] as const

export type Check = (typeof CHECKS)[number]

/** The reply contradicts the header. */
export class Mismatch extends Error {
  readonly check: Check

  constructor(check: Check) {
    super(`failed the ${check} check`)
    this.check = check
  }
}

/** The reply cannot be verified, but an honest node may have sent it. It is a lie only if another reply verifies. */
export class Unverifiable extends Error {
  readonly check: Check

  constructor(check: Check, why: string) {
    super(why)
    this.check = check
  }
}

/** `null` or `[]` in place of something that exists: lag or pruning, and no lie. */
export class Missing extends Error {
  constructor() {
    super('does not have it')
  }
}

/** The reply does not have the shape of an answer. */
export class Malformed extends Error {
  readonly expected: string
  readonly field: string | undefined

  constructor(expected: string, field?: string) {
    super(`sent a malformed reply: expected ${expected}${field ? ` for ${field}` : ''}`)
    this.expected = expected
    this.field = field
  }
}

/** A value that passed its checks. `misstated` names a field beside it, such as a sender, that the reply gave falsely. */
export interface Checked<T> {
  readonly value: T
  readonly misstated?: Check | undefined
}
