// The verifiers without the proxy around them, so that far more cases fit in the same time.
import fc from 'fast-check'
import { describe, expect } from 'vitest'
import { verifyBody } from '../../src/verify/body.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader, withHash } from '../../src/verify/header.ts'
import { verifyReceipts } from '../../src/verify/receipts.ts'
import { verifyTransaction } from '../../src/verify/signed-transaction.ts'
import { arbitrumChain, opChain } from '../families/chains.ts'
import { at } from '../families/forge.ts'
import type { MadeBlock } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { sampleBlock, verdictOf } from '../verify/fixtures.ts'
import { anyIndex, changedJson, jsonChanges, pick } from './changes.ts'
import { fuzz } from './fuzz.ts'

const BLOCKS: [string, MadeBlock][] = [
  ['Frontier', await sampleBlock('frontier')],
  ['Amsterdam', await sampleBlock('amsterdam')],
  ['OP Stack', at(await opChain('Jovian', { length: 1 }), 1)],
  ['Arbitrum', at(await arbitrumChain({ length: 1 }), 1)],
]

describe.each(BLOCKS)('on %s', (_, { block, receipts, chainId }) => {
  const rules = rulesFor(chainId)
  const header = verifyHeader(block, rules.family)
  /** `claims` are the reply's own words, kept to be checked later and never served. */
  const lessClaims = ({ value }: Json) => ({ ...value, claims: undefined })
  const subject = (reply: Json, check: (reply: Json) => unknown) => ({ reply, check, truth: check(reply) })

  fuzz('a changed header, body, list of receipts or transaction gives the truth or a verdict', { runs: 200 }, () => {
    const last = block.transactions.at(-1) as Json
    const subjects = [
      subject(
        { ...block, transactions: [] },
        (reply) => withHash(verifyHeader(reply, rules.family), block.hash).fields,
      ),
      subject(block, (reply) => lessClaims(verifyBody(header, reply, rules))),
      subject(receipts, (reply) => lessClaims(verifyReceipts(header, reply, rules))),
      subject(last, (reply) => verifyTransaction(last.hash, reply, rules)),
    ]
    return fc.property(anyIndex, jsonChanges, (index, changes) => {
      const { reply, check, truth } = pick(subjects, index)
      let value = truth
      verdictOf(() => {
        value = check(changedJson(reply, changes))
      })
      expect(value).toEqual(truth)
    })
  })
})
