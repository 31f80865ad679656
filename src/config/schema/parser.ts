// Not zod, which writes to globals when it is imported and would be a third of the library's size.
import type { AddProblem, ConfigProblem } from '../config-error.ts'

/** What it returns after it has reported a problem is never used. */
type Read<T> = (input: unknown, report: AddProblem) => T | undefined

/** Checks one value of a configuration, and converts it. */
export class Parser<T> {
  readonly read: Read<T>

  constructor(read: Read<T>) {
    this.read = read
  }

  /** The value is undefined unless there are no problems. */
  parse(input: unknown): { value: T | undefined; problems: ConfigProblem[] } {
    const problems: ConfigProblem[] = []
    const value = this.read(input, (message, ...path) => problems.push({ path, message }))
    return { value: problems.length === 0 ? value : undefined, problems }
  }

  optional(): Parser<T | undefined> {
    return new Parser((input, report) => (input === undefined ? undefined : this.read(input, report)))
  }

  /** The default is written as a user would write it, and parsed like their input. */
  default(written: unknown): Parser<T> {
    return this.preprocess((input) => input ?? written)
  }

  preprocess(change: (input: unknown) => unknown): Parser<T> {
    return new Parser((input, report) => this.read(change(input), report))
  }

  transform<U>(change: (value: T) => U): Parser<U> {
    return new Parser((input, report) => {
      const value = this.read(input, report)
      return value === undefined ? undefined : change(value)
    })
  }
}
