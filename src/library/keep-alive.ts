/** The longest delay that a timer takes. */
const LONGEST_MS: number = 2 ** 31 - 1

/** Keeps a Node process alive until the result is called. Nothing else in the library does. */
export function keepAlive(): () => void {
  const timer = setInterval(() => {}, LONGEST_MS)
  return (): void => clearInterval(timer)
}
