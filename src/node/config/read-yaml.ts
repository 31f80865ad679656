import { readFileSync, statSync } from 'node:fs'
import { LineCounter, parseDocument, type YAMLError } from 'yaml'
import { ConfigError } from '../../config/config-error.ts'

const MAX_FILE_SIZE = 1024 * 1024

/** The file as nested lists and mappings whose leaves are all text. */
export function readYaml(file: string): unknown {
  const lineCounter = new LineCounter()
  const fail = (message: string): ConfigError => new ConfigError(file, [{ path: [], message }])
  // YAML counts a lone CR as a line break, but the parser does not.
  const document = parseDocument(readText(file, fail).replace(/\r\n?/g, '\n'), {
    schema: 'failsafe',
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  })
  const [error] = document.errors
  if (error) throw fail(describe(error, lineCounter))
  try {
    // The round trip refuses an anchor that contains itself.
    return JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })))
  } catch {
    throw fail('is not valid YAML: an alias is undefined, circular or repeated too often')
  }
}

function readText(file: string, fail: (message: string) => ConfigError): string {
  try {
    if (statSync(file).size <= MAX_FILE_SIZE)
      return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (error) {
    throw fail(error instanceof TypeError ? 'is not UTF-8 text; save it as UTF-8' : (error as Error).message)
  }
  throw fail('is larger than the limit of 1 MiB')
}

function describe({ code, message, pos }: YAMLError, lineCounter: LineCounter): string {
  const { line, col } = lineCounter.linePos(pos[0])
  // What follows a colon or a quote in the parser's message is text from the file.
  const cause = code === 'MULTIPLE_DOCS' ? 'expected one document' : message.split(/: |"/)[0]?.trim()
  const hint = /flow/i.test(message) ? `; inside { } or [ ], put quotes around a value that holds \${...}` : ''
  return `line ${line}, column ${col}: not valid YAML: ${cause}${hint}`
}
