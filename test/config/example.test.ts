import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { BEACON_NETWORKS } from '../../src/config/beacon-networks.ts'
import { parseConfig } from '../../src/config/resolve.ts'
import { loadConfig } from '../../src/node/config/load.ts'
import { FAMILY_NAMES } from '../../src/verify/families/index.ts'

const FILE = 'config.example.yaml'
const environment = { ALCHEMY_KEY: 'a', INFURA_KEY: 'b' }

test('the example gives every default its true value', () => {
  const config = loadConfig({ config: FILE }, environment)
  const bare = {
    chains: config.chains.map(({ name, upstreams }) => ({
      name,
      upstreams: upstreams.map(({ name, url, operator }) => ({ name, url, operator })),
    })),
  }
  expect(config).toEqual(parseConfig(bare, 'bare', FAMILY_NAMES))
})

test('the example names every key, and is valid with its optional ones', () => {
  const uncommented = readFileSync(FILE, 'utf8').replace(/^( +|(?=# workers:))# (?= *(- |\w+:))/gm, '$1')
  const filled = uncommented
    .replace(/\$\{OWN_NODE_URL:-(.*)\}/, '$1')
    .replace(/\$\{(CHECKPOINT|SIGNING_KEY)\}/g, 'ab'.repeat(32))
  const tree = parse(filled, { schema: 'failsafe' })
  const [chain, rollup] = tree.chains
  // Some keys rule each other out, so it is loaded with each.
  const { finalityConfirmations, anchor, observe, minAssurance, ...rest } = chain
  const { dir: _, ...archive } = tree.archive
  const load = (...chains: object[]) => parseConfig({ ...tree, archive, chains }, FILE, FAMILY_NAMES).chains
  expect(load({ ...rest, finalityConfirmations, observe })).toMatchObject([{ checkpoint: { number: 0 } }])
  expect(load({ ...rest, anchor, minAssurance }, rollup)).toMatchObject([
    { anchor: { network: BEACON_NETWORKS.get(1) } },
    { anchor: { parent: 'mainnet', stack: 'op-stack' } },
  ])

  for (const section of [
    tree,
    tree.server,
    tree.server.websocket,
    tree.cache,
    tree.archive,
    tree.log,
    tree.attest,
    chain,
    chain.logs,
    chain.methods,
    chain.anchor.network,
    chain.upstreams[0],
    chain.upstreams[0].billing.budget,
  ]) {
    const shown = Object.keys(section)
    section.unheardOf = '1'
    let known: string[] | undefined
    try {
      parseConfig(tree, FILE, FAMILY_NAMES)
    } catch (error) {
      known = /expected one of: (.*)/.exec(String(error))?.[1]?.split(', ')
    }
    delete section.unheardOf
    expect(shown.sort()).toEqual(known?.sort())
  }
})
