// Writes src/verify/families/chain-table.ts from viem's definitions. Run `npm run chains` after updating viem.
import { writeFileSync } from 'node:fs'
import { chainTable } from './chain-table.ts'

writeFileSync(new URL('../src/verify/families/chain-table.ts', import.meta.url), chainTable())
