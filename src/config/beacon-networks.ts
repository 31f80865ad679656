// The beacon chains that need no `anchor.network`, as each network's published configuration has them.
import type { BeaconNetwork } from './config.ts'

export const MAINNET_PRESET = { secondsPerSlot: 12, slotsPerEpoch: 32, epochsPerPeriod: 256, committeeSize: 512 }

/** By the chain id of the execution layer. Forks before Capella are left out: their headers name no execution block. */
export const BEACON_NETWORKS: ReadonlyMap<number, BeaconNetwork> = new Map([
  [
    1,
    {
      ...MAINNET_PRESET,
      genesisTime: 1_606_824_023,
      genesisValidatorsRoot: '0x4b363db94e286120d76eb905340fdd4e54bfe9f06bf33ff6cf5ad27f511bfe95',
      forks: [
        { name: 'capella', epoch: 194_048, version: '0x03000000' },
        { name: 'deneb', epoch: 269_568, version: '0x04000000' },
        { name: 'electra', epoch: 364_032, version: '0x05000000' },
        { name: 'fulu', epoch: 411_392, version: '0x06000000' },
      ],
    },
  ],
  [
    11_155_111,
    {
      ...MAINNET_PRESET,
      genesisTime: 1_655_733_600,
      genesisValidatorsRoot: '0xd8ea171f3c94aea21ebc42a1ed61052acf3f9209c00e4efbaaddac09ed9b8078',
      forks: [
        { name: 'capella', epoch: 56_832, version: '0x90000072' },
        { name: 'deneb', epoch: 132_608, version: '0x90000073' },
        { name: 'electra', epoch: 222_464, version: '0x90000074' },
        { name: 'fulu', epoch: 272_640, version: '0x90000075' },
      ],
    },
  ],
  [
    560_048,
    {
      ...MAINNET_PRESET,
      genesisTime: 1_742_213_400,
      genesisValidatorsRoot: '0x212f13fc4df078b6cb7db228f1c8307566dcecf900867401a92023d7ba99cb5f',
      forks: [
        { name: 'deneb', epoch: 0, version: '0x50000910' },
        { name: 'electra', epoch: 2048, version: '0x60000910' },
        { name: 'fulu', epoch: 50_688, version: '0x70000910' },
      ],
    },
  ],
  [
    100,
    {
      ...MAINNET_PRESET,
      secondsPerSlot: 5,
      slotsPerEpoch: 16,
      epochsPerPeriod: 512,
      genesisTime: 1_638_993_340,
      genesisValidatorsRoot: '0xf5dcb5564e829aab27264b9becd5dfaa017085611224cb3036f573368dbb9d47',
      forks: [
        { name: 'capella', epoch: 648_704, version: '0x03000064' },
        { name: 'deneb', epoch: 889_856, version: '0x04000064' },
        { name: 'electra', epoch: 1_337_856, version: '0x05000064' },
        { name: 'fulu', epoch: 1_714_688, version: '0x06000064' },
      ],
    },
  ],
])
