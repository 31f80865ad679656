import { readFileSync, statSync } from 'node:fs'
import { LineCounter, parseDocument, type YAMLError } from 'yaml'
import { ConfigError, type ConfigProblem, errorIn } from '../../config/config-error.ts'
import { isMapping } from '../../config/schema/section.ts'

export type Environment = Readonly<Record<string, string | undefined>>

const MAX_FILE_SIZE = 1024 * 1024
const REFERENCE = /\$\{(?:([a-z_]\w*)(?::-([^{}]*))?\})?/gi

/** The file as nested lists and mappings whose leaves are all text, with its variables filled in. */
export function readConfigFile(file: string, environment: Environment): unknown {
  return expandVariables(file, readYaml(file), environment)
}

function readYaml(file: string): unknown {
  const lineCounter = new LineCounter()
  // YAML counts a lone CR as a line break, but the parser does not.
  const document = parseDocument(readText(file).replace(/\r\n?/g, '\n'), {
    schema: 'failsafe',
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  })
  const [error] = document.errors
  if (error) throw errorIn(file, describeYamlError(error, lineCounter))
  try {
    // The round trip refuses an anchor that contains itself.
    return JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })))
  } catch {
    throw errorIn(file, 'is not valid YAML: an alias is undefined, circular or repeated too often')
  }
}

function readText(file: string): string {
  try {
    if (statSync(file).size <= MAX_FILE_SIZE)
      return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (error) {
    throw errorIn(file, error instanceof TypeError ? 'is not UTF-8 text; save it as UTF-8' : (error as Error).message)
  }
  throw errorIn(file, 'is larger than the limit of 1 MiB')
}

function describeYamlError({ code, message, pos }: YAMLError, lineCounter: LineCounter): string {
  const { line, col } = lineCounter.linePos(pos[0])
  // What follows a colon or a quote in the parser's message is text from the file.
  const cause = code === 'MULTIPLE_DOCS' ? 'expected one document' : message.split(/: |"/)[0]?.trim()
  const hint = /flow/i.test(message) ? `; inside { } or [ ], put quotes around a value that holds \${...}` : ''
  return `line ${line}, column ${col}: not valid YAML: ${cause}${hint}`
}

/** Fills in `${NAME}` and `${NAME:-default}` after parsing, so that a variable can never change the file's structure. */
function expandVariables(file: string, tree: unknown, environment: Environment): unknown {
  const problems: ConfigProblem[] = []
  const expand = (node: unknown, path: readonly PropertyKey[]): unknown => {
    if (Array.isArray(node)) return node.map((child, index) => expand(child, [...path, index]))
    if (isMapping(node))
      return Object.fromEntries(Object.entries(node).map(([key, child]) => [key, expand(child, [...path, key])]))
    if (typeof node !== 'string') return node
    return node.replace(REFERENCE, (_reference, name: string | undefined, fallback: string | undefined) => {
      // Secrets that were saved with `echo` end in a newline.
      const value = name && ((Object.hasOwn(environment, name) && environment[name]?.trim()) || fallback)
      if (value !== undefined) return value
      const message = name ? `the variable ${name} is not set` : `expected \${NAME} or \${NAME:-default} after "\${"`
      problems.push({ path, message })
      return ''
    })
  }
  const expanded = expand(tree, [])
  if (problems.length > 0) throw new ConfigError(file, problems)
  return expanded
}
