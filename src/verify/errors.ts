// What checking a reply can end in. No message here quotes the reply, so all may be shown to a client.

/** The checks that an upstream can fail. The names are labels in metrics and logs. */
export const CHECKS = [
  'blockHash',
  'blockNumber',
  'transactionsRoot',
  'receiptsRoot',
  'withdrawalsRoot',
  'sha3Uncles',
  'blockAccessListHash',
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
  'signedChain',
  'beaconProof',
  'beaconSignature',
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

export interface FormDetails {
  /** The transaction type that is not known, if that is the form. */
  readonly type?: number
  /** Nodes show logs that the header's roots or bloom leave out, so on this chain those cannot prove absence. */
  readonly isOutsideRoots?: boolean
  /** Honest nodes of one chain may differ in this, so another reply that verifies does not make it a lie. */
  readonly mayBeDialect?: boolean
}

/** The reply has a form that the chain's rules lack, as after a fork. `form` names it: "transaction type 0x5b". */
export class UnknownForm extends Unverifiable {
  readonly form: string
  readonly details: FormDetails

  constructor(check: Check, form: string, family: { readonly name: string }, details: FormDetails = {}) {
    super(check, `sent ${form}, which the ${family.name} family does not know`)
    this.form = form
    this.details = details
  }
}

/** `null` or `[]` in place of something that exists: lag or pruning, and no lie. */
export class Missing extends Error {
  /** Unlike `null`, that does not say that the node lacks the data. */
  readonly isEmptyList: boolean

  constructor({ isEmptyList = false }: { isEmptyList?: boolean } = {}) {
    super('does not have it')
    this.isEmptyList = isEmptyList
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
  /** Whether the reply had keys that the family does not know. They may be fields of the chain's own. */
  readonly hasOwnFields?: boolean | undefined
}
