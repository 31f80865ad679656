import { createRequire } from 'node:module'

/** Not the npm wrapper, which drops exit codes and, when killed, orphans the program. */
export function foundryBinary(tool: 'anvil' | 'cast' | 'forge', importer: string = import.meta.url): string {
  const { platform, arch } = process
  const name = `@foundry-rs/${tool}-${platform}-${arch === 'x64' ? 'amd64' : arch}`
  try {
    return createRequire(importer).resolve(`${name}/bin/${tool}${platform === 'win32' ? '.exe' : ''}`)
  } catch (cause) {
    throw new Error(`${name} is not installed; run npm install with optional dependencies`, { cause })
  }
}
