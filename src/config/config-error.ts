export interface ConfigProblem {
  readonly path: readonly PropertyKey[]
  readonly message: string
}

export type AddProblem = (message: string, ...path: PropertyKey[]) => void

/** Everything that is wrong with a configuration, a line for each. Values are never quoted: they may be keys. */
export class ConfigError extends Error {
  constructor(source: string, problems: readonly ConfigProblem[]) {
    const lines = problems.map(({ path, message }) => [source, keyAt(path), message].filter(Boolean).join(': '))
    super(hideUrls(lines.join('\n')))
  }
}

export const COMMAND_LINE = 'command line'

/** An error about a whole file or command line, and not about one key. */
export function errorIn(source: string, message: string): ConfigError {
  return new ConfigError(source, [{ path: [], message }])
}

export function flagError(flag: string, message: string): ConfigError {
  return new ConfigError(COMMAND_LINE, [{ path: [flag], message }])
}

/** A provider's URL may hold its API key. */
export function hideUrls(text: string): string {
  return text.replace(/\b([a-z]{2,8}|s3):\/\/[^\s'"]+/gi, '<url>')
}

function keyAt(path: readonly PropertyKey[]): string {
  return path.map((step, i) => (typeof step === 'number' ? `[${step}]` : `${i ? '.' : ''}${String(step)}`)).join('')
}
