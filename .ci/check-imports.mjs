// Enforces the layout of src/: imports point down and form no circle, the core needs no Node, and trust has few sources.
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'

/** Top first. Those on one line may not import each other. */
const ON_NODE = [['commands'], ['server'], ['shadow'], ['archive', 'evidence'], ['attest'], ['node']]
const CORE = [
  ['library'],
  ['client.ts'],
  ['rpc'],
  ['events'],
  ['execution'],
  ['consensus'],
  ['quorum'],
  ['upstream'],
  ['verify'],
  ['config', 'runtime'],
]
const LAYERS = [...ON_NODE, ...CORE]

/** The packages that the core may load. viem is slow to load, so only its types are allowed, but in its own transport. */
const PORTABLE = /^(@noble\/|@ethereumjs\/(evm|common|util)$|lru-cache$|p-map$|tldts$)/

/** What the compiler cannot keep to one folder: a pattern, the paths that may hold it, and what it does. */
const RESTRICTED = [
  [/\bextends TrustedHeader\b|\bTrustedHeader as\b/, /^consensus\/trust\.ts$/, 'makes a TrustedHeader'],
  [/\btrust(Voted|Backed|Checkpoint|Saved)\b/, /^consensus\//, 'decides which block is real'],
  [/\btrust(Signed|Ancestor)\b/, /^consensus\/(trust\.ts|anchor\/)/, 'says that a block is signed'],
  [/\bbackedBy\b/, /^quorum\//, 'labels a value agreed or estimated'],
  [/\b(unchecked|askUpstreams|agreedAmong)\b/, /^(?!rpc\/|events\/|server\/|library\/)/, "reads an upstream's claim"],
]

const root = resolve(process.argv[2] ?? 'src')
const layerOf = (file) => LAYERS.findIndex((names) => names.includes(file.split('/')[0]))
const posix = (path) => path.split(sep).join('/')

function read(file) {
  const code = readFileSync(join(root, file), 'utf8').replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm, '')
  const imports = [...code.matchAll(/(import type [^'"]*)?(?:from |import ?\(?)['"]([^'"]+)['"]/g)]
  const local = imports.flatMap(([, , path]) => (path.startsWith('.') ? posix(join(dirname(file), path)) : []))
  const packages = imports.flatMap(([, isType, path]) =>
    path.startsWith('.') || (path === 'viem' && (isType || file === 'library/viem-transport.ts')) ? [] : path,
  )
  return { code, local, packages }
}

function faultsIn(file, { code, local, packages }) {
  if (layerOf(file) < 0) return ['is in no layer']
  const isSibling = (target) => target.split('/')[0] === file.split('/')[0]
  const upward = local.filter((target) => !isSibling(target) && layerOf(target) <= layerOf(file))
  const needsNode = [
    ...packages.filter((name) => !PORTABLE.test(name)),
    ...(code.match(/\bBuffer\b|\bprocess\.\w/) ?? []),
  ]
  return [
    ...upward.map((target) => `imports ${target}, which is not below it`),
    ...(layerOf(file) >= ON_NODE.length ? needsNode.map((name) => `is in the core, and uses ${name}`) : []),
    ...RESTRICTED.flatMap(([pattern, allowed, what]) => (pattern.test(code) && !allowed.test(file) ? what : [])),
  ]
}

/** Type imports count too: a reader has to follow them all the same. */
function circlesIn(sources) {
  const done = new Set()
  const visit = (file, path) => {
    if (path.includes(file)) return [`circle: ${[...path.slice(path.indexOf(file)), file].join(' > ')}`]
    if (done.has(file)) return []
    const circles = (sources.get(file)?.local ?? []).flatMap((target) => visit(target, [...path, file]))
    done.add(file)
    return circles
  }
  return [...sources.keys()].flatMap((file) => visit(file, []))
}

const files = readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.ts'))
const sources = new Map(files.map((name) => [posix(name), read(name)]))
const faults = [...sources].flatMap(([file, source]) => faultsIn(file, source).map((fault) => `${file} ${fault}`))
faults.push(...circlesIn(sources))
console.log(faults.join('\n') || `the layout holds in all ${files.length} files`)
process.exitCode = faults.length > 0 ? 1 : 0
