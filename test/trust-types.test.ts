// Each case is a small program and its twin, which differ in one expression. The compiler must take only the first.
import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { beforeAll, expect, test } from 'vitest'

const src = (path: string) => JSON.stringify(resolve('src', path))

const PRELUDE = `
import { trustVoted } from ${src('consensus/trust.ts')}
import type { ProvenBlocks } from ${src('execution/proven-blocks.ts')}
import { type Agreed, derive } from ${src('quorum/assured.ts')}
import { Answer, answer, localAnswer } from ${src('rpc/answer.ts')}
import { RpcError } from ${src('rpc/errors.ts')}
import { type Method, method } from ${src('rpc/method.ts')}
import { logJson } from ${src('execution/logs/log-json.ts')}
import { TrustedHeader } from ${src('verify/block-header.ts')}
import type { Claimed } from ${src('verify/claims.ts')}
import type { ChainRules } from ${src('verify/families/family.ts')}
import type { Header, UnhashedHeader } from ${src('verify/header.ts')}
import type { ClaimedLog } from ${src('verify/log-report.ts')}
import { Proven, proveReceipts } from ${src('verify/proven.ts')}
import type { BlockLog } from ${src('verify/read-receipts.ts')}
import type { BlockReceipts } from ${src('verify/receipts.ts')}
declare const claim: Claimed<string>, claimedLog: ClaimedLog, claimedReceipts: Claimed<BlockReceipts>, anything: unknown
declare const proven: Proven<string>, provenLog: Proven<BlockLog>, receipts: Proven<BlockReceipts>, agreed: Agreed<string>
declare const trusted: TrustedHeader, header: Header, unhashed: UnhashedHeader, voted: Agreed<Header>
declare const rules: ChainRules, blocks: ProvenBlocks
declare function is<T>(value: T): void
`

const CASES: [what: string, program: string, accepted: string, rejected: string][] = [
  ['answering with a claim', 'answer(_)', 'proven', 'claim'],
  ['answering with an unknown', 'answer(_)', 'agreed', 'anything'],
  ['answering with plain data', 'answer(_)', 'proven', "'0x1'"],
  ['serializing a claim beside a proof', 'answer(proven, (value) => ({ value, more: _ }))', 'value', 'claim'],
  ['deriving a claim from a proof', 'answer(derive(proven, (value) => _))', 'value', 'claim'],
  ['serializing the claims kept beside a proof', 'answer(receipts, (all) => all._)', 'outcome', 'claims'],
  ['serializing a claimed log', 'logJson(_)', 'provenLog.value', 'claimedLog'],
  ['passing a claim off as local', 'localAnswer(_)', "'verirpc'", 'claim'],
  ['caching a claim', "blocks.keep({ value: _ }, { topic: 'receipts' })", 'receipts', 'claimedReceipts'],
  [
    'labelling a value by hand',
    'answer(_)',
    'proven',
    "{ value: '0x1', assurance: 'proven' as const, block: trusted }",
  ],
  [
    "labelling a handler's result by hand",
    'is<Method>(method([], async () => _))',
    'answer(proven)',
    "({ json: '1', text: '1', assurance: 'proven' as const, block: trusted })",
  ],
  ['labelling an error by hand', "new RpcError(3, 'reverted', '0x', _)", 'agreed', "'agreed'"],
  ['constructing a proof', 'answer(_)', 'proven', "new Proven(trusted, '0x1')"],
  ['constructing an answer', 'is<Answer>(_)', 'answer(proven)', "new Answer('1', proven)"],
  ['taking a vote for a proof', 'is<Proven<string>>(_)', 'proven', 'agreed'],
  ['taking a derived value for a proof', 'is<Proven<string>>(_)', 'proven', "derive(proven, () => '0x1')"],
  ['proving against a header that merely hashes to itself', 'proveReceipts(_, claim, rules)', 'trusted', 'header'],
  ['proving against a header that nothing has checked', 'proveReceipts(_, claim, rules)', 'trusted', 'unhashed'],
  ['constructing a trusted header', 'is<TrustedHeader>(_)', 'trustVoted(voted)', "new TrustedHeader(header, 'quorum')"],
  [
    'trusting a header without a vote',
    'trustVoted(_)',
    'voted',
    "{ value: header, assurance: 'agreed', block: undefined }",
  ],
  ['spreading a proven value with a changed field', 'answer(_)', 'proven', "{ ...proven, value: '0x2' }"],
  [
    'spreading an agreed value with a changed label',
    'answer(_)',
    'agreed',
    "{ ...agreed, value: '', assurance: 'proven' as const }",
  ],
  [
    'spreading a trusted header with a changed field',
    'is<TrustedHeader>(_)',
    'trusted',
    "{ ...trusted, basis: 'quorum', number: 1 }",
  ],
  [
    'spreading a header with a changed hash',
    'is<Header>(_)',
    'header',
    "{ ...header, encoded: header.encoded, identity: '', hash: '0x1' }",
  ],
  ['assigning to a proven value', 'const copy = { value: "" }; _.value = "0x2"', 'copy', 'proven'],
]

let errors = ''

beforeAll(() => {
  const dir = mkdtempSync(join(tmpdir(), 'trust-'))
  for (const [index, [, program, accepted, rejected]] of CASES.entries()) {
    writeFileSync(join(dir, `accepted-${index}.mts`), PRELUDE + program.replace('_', accepted))
    writeFileSync(join(dir, `rejected-${index}.mts`), PRELUDE + program.replace('_', rejected))
  }
  // The prelude imports types as values, so that a case can try to construct one.
  const compilerOptions = {
    verbatimModuleSyntax: false,
    rewriteRelativeImportExtensions: false,
    allowImportingTsExtensions: true,
    typeRoots: [resolve('node_modules/@types')],
  }
  const config = { extends: resolve('tsconfig.json'), compilerOptions, include: ['.'] }
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify(config))
  errors = spawnSync('node_modules/.bin/tsc', ['-p', dir, '--pretty', 'false'], { encoding: 'utf8' }).stdout
  rmSync(dir, { recursive: true })
})

test.each(CASES.map(([what], index) => [what, index]))('the compiler rejects %s', (_, index) => {
  expect(errors).not.toContain(`accepted-${index}.mts`)
  expect(errors).toContain(`rejected-${index}.mts(${PRELUDE.split('\n').length},`)
})
