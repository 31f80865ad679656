// What is known of chains beyond viem's definitions. An entry here replaces the family that `chain-table.ts` gives.
import { arbitrum } from './arbitrum.ts'
import { bnb } from './bnb.ts'
import { ethereum } from './ethereum.ts'
import type { BlobSchedule, ChainRules, Coverage, Family, StateCoverage } from './family.ts'
import { opStack } from './op-stack.ts'
import { opaque } from './opaque.ts'
import { polygon } from './polygon.ts'

export interface KnownChain extends Partial<Omit<ChainRules, 'chainId' | 'family'>> {
  readonly family: Family
  /** Where the id has had several names. */
  readonly name?: string
}

/** Hoodi's Glamsterdam. No fork up to then has changed the blob schedule below. */
const SCHEDULES_CHECKED = 1_797_361_944

const FIRST_BEDROCK_BLOCK = 105_235_063
const FIRST_NITRO_BLOCK = 22_207_817
const FIRST_MERGED_GNOSIS_BLOCK = 25_349_537
const FIRST_PIP_74_BLOCK = 80_084_800
/** OP Mainnet and Base took up Osaka with these two forks. */
const KARST = 1_783_526_401
const AZUL = 1_779_991_200
/** OP Mainnet's next fork, whose rules are not final. Base has set no date for its next, and none can come sooner. */
const LAGOON = 1_799_683_201
/** Also its B20 tokens, their factory and their registries. */
const BASE_PRECOMPILES = /^0x(0{36}(?!0000)|b20[0f]0{16}|84530{32})/
const NEVER: number = Number.POSITIVE_INFINITY

/** Osaka kept Prague's fraction. The other times are those of Cancun, Prague, BPO1, BPO2, and Glamsterdam once it is set. */
function ethereumNetwork(osaka: number, ...forkTimes: number[]): KnownChain {
  const fractions = [3_338_477, 5_007_716, 8_346_193, 11_684_671]
  const forks = fractions.map((updateFraction, fork) => ({ timestamp: forkTimes[fork] as number, updateFraction }))
  const blobSchedule: BlobSchedule = { forks, knownUntil: SCHEDULES_CHECKED }
  // The fork after Osaka changes the header.
  const evm = { osaka, until: NEVER, dialect: { ownPrecompiles: undefined } }
  return { family: ethereum, certainty: 'strict', blobSchedule, forkTimes, evm }
}

/** For a chain whose blocks below `first` were made under other rules. */
function since(first: number, family: Family, before: Coverage, stateBefore: StateCoverage = 'all'): Family {
  return {
    ...family,
    coverageOf: (number: number): Coverage => (number < first ? before : family.coverageOf(number)),
    stateCoverageOf: (number: number): StateCoverage => (number < first ? stateBefore : 'all'),
    hasWholeBloom: (number: number): boolean => (number >= first || before === 'all') && family.hasWholeBloom(number),
  }
}

function allOf(family: Family, chainIds: Record<string, number>): [number, KnownChain][] {
  return Object.values(chainIds).map((chainId) => [chainId, { family }])
}

export const KNOWN_CHAINS: ReadonlyMap<number, KnownChain> = new Map<number, KnownChain>([
  [1, ethereumNetwork(1764798551, 1710338135, 1746612311, 1765290071, 1767747671)],
  [11155111, ethereumNetwork(1760427360, 1706655072, 1741159776, 1761017184, 1761607008, 1791294816)],
  [560048, ethereumNetwork(1761677592, 0, 1742999832, 1762365720, 1762955544, 1797361944)],
  // Goerli and Holesky
  [5, { family: ethereum, certainty: 'strict' }],
  [17000, { family: ethereum, certainty: 'strict' }],
  [1337, { family: ethereum, name: 'Localhost' }],
  ...allOf(ethereum, { anvil: 31337, gnosisChiado: 10200, linea: 59144, lineaSepolia: 59141 }),
  ...allOf(bnb, { bnb: 56, bnbTestnet: 97 }),
  // Some clients leave out the seal that Gnosis's earlier headers are hashed with.
  [100, { family: since(FIRST_MERGED_GNOSIS_BLOCK, ethereum, 'nothing') }],
  // HyperEVM's system transactions are outside both roots and the bloom.
  ...allOf(since(NEVER, ethereum, 'header'), { hyperEvm: 999, hyperEvmTestnet: 998 }),
  // Like OP Mainnet before Bedrock, these keep ether in the OVM_ETH contract.
  ...allOf(since(NEVER, ethereum, 'all', 'noBalance'), { metis: 1088, metisSepolia: 59902 }),

  [10, { family: since(FIRST_BEDROCK_BLOCK, opStack, 'header', 'noBalance'), evm: { osaka: KARST, until: LAGOON } }],
  [8453, { family: opStack, evm: { osaka: AZUL, until: LAGOON, dialect: { ownPrecompiles: BASE_PRECOMPILES } } }],
  ...allOf(opStack, { katana: 747474 }),
  // Blast's accounts have seven fields, and their balances grow with a share price.
  ...allOf(since(NEVER, opStack, 'all', 'nothing'), { blast: 81457, blastSepolia: 168587773 }),
  // Every Mantle block has a deposit with fields of its own.
  ...allOf(since(NEVER, opStack, 'header'), { mantle: 5000, mantleSepolia: 5003 }),

  [42161, { family: since(FIRST_NITRO_BLOCK, arbitrum, 'header') }],
  ...allOf(arbitrum, {
    arbitrumNova: 42170,
    arbitrumSepolia: 421614,
    apeChain: 33139,
    apeChainCurtis: 33111,
    corn: 21000000,
    degen: 666666666,
    eduChain: 41923,
    plume: 98866,
    reya: 1729,
    robinhood: 4663,
    robinhoodTestnet: 46630,
    sanko: 1996,
    superposition: 55244,
    xai: 660279,
    xaiTestnet: 37714555429,
  }),

  [
    137,
    {
      family: {
        ...polygon,
        hasWholeBloom: (number: number) => number >= FIRST_PIP_74_BLOCK || polygon.hasWholeBloom(number),
      },
    },
  ],
  ...allOf(polygon, { polygonAmoy: 80002, polygonMumbai: 80001 }),

  ...allOf(opaque, {
    avalanche: 43114,
    avalancheFuji: 43113,
    berachain: 80094,
    berachainBepolia: 80069,
    bittensor: 964,
    bittensorTestnet: 945,
    celo: 42220,
    celoAlfajores: 44787,
    celoSepolia: 11142220,
    cronos: 25,
    cronosTestnet: 338,
    hedera: 295,
    hederaTestnet: 296,
    scroll: 534352,
    scrollSepolia: 534351,
    stable: 988,
    stableTestnet: 2201,
    tempo: 4217,
    tempoModerato: 42431,
  }),
])
