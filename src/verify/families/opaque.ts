// Any chain whose hashes verirpc cannot recompute. Everything is served by a vote, and labelled `agreed`.
import { ethereum } from './ethereum.ts'
import type { Coverage, Family, StateCoverage } from './family.ts'

export const opaque: Family = {
  ...ethereum,
  name: 'opaque',
  evm: undefined,
  coverageOf: (): Coverage => 'nothing',
  stateCoverageOf: (): StateCoverage => 'nothing',
  hasWholeBloom: (): boolean => false,
}
