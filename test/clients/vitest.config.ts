import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['*.test.ts'],
    testTimeout: 90_000,
    // Each test runs a node, verirpc and a tool, so two at once fill two cores.
    maxWorkers: 2,
    // Compiling the token and loading viem once for each worker saves a third of the run.
    isolate: false,
    env: { HARDHAT_DISABLE_TELEMETRY: 'true', NO_PROXY: '127.0.0.1' },
  },
})
