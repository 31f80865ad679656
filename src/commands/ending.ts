export const ALL_WELL = 0
export const FINDING = 1
export const COULD_NOT_RUN = 2

/** What a command prints, and the code that it exits with. */
export interface CommandResult {
  readonly text: string
  readonly code: typeof ALL_WELL | typeof FINDING | typeof COULD_NOT_RUN
}

/** The command could not do its job, for a reason that the message gives in full. */
export class CouldNotRun extends Error {}
