export const EXIT_OK = 0
export const EXIT_FINDING = 1
export const EXIT_ERROR = 2

/** What a command prints, and the code that it exits with. */
export interface CommandResult {
  readonly text: string
  readonly code: typeof EXIT_OK | typeof EXIT_FINDING | typeof EXIT_ERROR
}

/** The command could not do its job, for a reason that the message gives in full. */
export class CouldNotRun extends Error {}
