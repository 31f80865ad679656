/** A listener could not be opened. `path` is the setting under `server` to change. */
export class ListenError extends Error {
  readonly path: readonly string[]

  constructor(path: readonly string[], message: string) {
    super(message)
    this.path = path
  }
}
