import type { ApiKeyConfig } from './config.ts'

/** A pattern is a method's name, or the start of one followed by `*`. */
export function matchesMethod(pattern: string, name: string): boolean {
  return pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern
}

/** Without a list, a key may call any method. */
export function allowsMethod(key: ApiKeyConfig | undefined, name: string): boolean {
  return !key?.methods || key.methods.some((pattern) => matchesMethod(pattern, name))
}
