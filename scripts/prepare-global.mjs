// Makes `npm install --global git+…` work. npm builds a git dependency by running `npm install` in a clone, and passes
// `--global` on to it. That installs no compiler, and puts a link to the short-lived clone where the package is to go.
// package.json bundles one dependency, so that npm unpacks the others only after this, and none is lost with the link.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs'
import { join } from 'node:path'

const { npm_config_global, npm_config_location, npm_execpath, _PACOTE_NO_PREPARE_: isForGitUrl } = process.env
const npm = (...args) => execFileSync(process.execPath, [npm_execpath, ...args], { encoding: 'utf8' }).trim()

if (isForGitUrl && (npm_config_global === 'true' || npm_config_location === 'global')) {
  const target = join(npm('root', '--global'), 'verirpc')
  if (existsSync(target) && realpathSync(target) === realpathSync('.')) {
    unlinkSync(target)
    mkdirSync(target)
  }
  npm('ci', '--global=false', '--location=project', '--prefix=.', '--include=dev', '--ignore-scripts')
}
