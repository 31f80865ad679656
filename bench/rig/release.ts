import { execSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT, SCRATCH } from './rig.ts'

/** The last release that did all its work on one thread. */
export const BASELINE_COMMIT = '6351c3e'

/** Builds that commit from git's history with its own dependencies, and returns the path of its command. */
export function buildBaseline(): string {
  const cwd = join(SCRATCH, BASELINE_COMMIT)
  mkdirSync(cwd)
  execSync('tar x', { cwd, input: execSync(`git archive ${BASELINE_COMMIT}`, { cwd: ROOT, maxBuffer: 1024 ** 3 }) })
  execSync('npm ci --silent --prefer-offline', { cwd, stdio: 'inherit' })
  return join(cwd, 'dist/commands/cli.js')
}
