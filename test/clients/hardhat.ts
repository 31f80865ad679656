import { fileURLToPath } from 'node:url'
import { createHardhatRuntimeEnvironment } from 'hardhat/hre'
import type { NetworkUserConfig } from 'hardhat/types/config'
import { tempFolder } from '../support/folder.ts'

/** Hardhat's networks, of which `test` is configured as given. Nothing is compiled, and its caches end with the test. */
export async function hardhatWith(test: NetworkUserConfig) {
  const config = { networks: { test }, paths: { cache: tempFolder() } }
  const root = fileURLToPath(new URL('.', import.meta.url))
  return (await createHardhatRuntimeEnvironment(config, {}, root)).network
}
