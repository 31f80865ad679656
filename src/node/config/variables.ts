import type { Problem } from '../../config/config-error.ts'
import { isMapping } from '../../config/section.ts'

export type Environment = Readonly<Record<string, string | undefined>>

const REFERENCE = /\$\{(?:([a-z_]\w*)(?::-([^{}]*))?\})?/gi

/** Fills in `${NAME}` and `${NAME:-default}` after parsing, so that a variable can never change the file's structure. */
export function expandVariables(
  node: unknown,
  environment: Environment,
  problems: Problem[],
  path: readonly PropertyKey[] = [],
): unknown {
  const expand = (child: unknown, key: PropertyKey): unknown =>
    expandVariables(child, environment, problems, [...path, key])
  if (Array.isArray(node)) return node.map(expand)
  if (isMapping(node)) return Object.fromEntries(Object.entries(node).map(([key, child]) => [key, expand(child, key)]))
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
