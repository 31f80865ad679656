/** A pattern is a method's name, or the start of one followed by `*`. */
export function matchesMethod(pattern: string, name: string): boolean {
  return pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern
}
