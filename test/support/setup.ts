// Runs before each test file. A worker keeps its packages loaded from one file to the next, but loads the project's own
// modules anew, since some hold process-wide state. A test that changes a global must put it back.
import { vi } from 'vitest'

vi.resetModules()
await import('../../src/node/platform.ts')
