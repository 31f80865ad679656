// What passes between the main thread and a worker. A copy loses its class, so errors and buffers are made anew.
import { Malformed, Mismatch, Missing, UnknownForm, Unverifiable } from '../../verify/errors.ts'

export interface JobMessage {
  readonly name: string
  readonly input: unknown
}

export type ResultMessage = { readonly output: unknown } | { readonly error: ErrorMessage }

interface ErrorMessage {
  readonly kind: number
  readonly fields: object
}

/** Those that callers tell apart, each before the class that it extends. */
const ERRORS = [Mismatch, UnknownForm, Unverifiable, Missing, Malformed, TypeError, RangeError, SyntaxError] as const

export function packError(error: Error): ErrorMessage {
  const kind = ERRORS.findIndex((each) => error instanceof each)
  return { kind, fields: { ...error, message: error.message, stack: error.stack } }
}

export function unpackError({ kind, fields }: ErrorMessage): Error {
  return Object.assign(Object.create((ERRORS[kind] ?? Error).prototype), fields)
}

/** Makes a `Buffer` of each byte array in the message's objects, since hex is written fastest from those. Returns them. */
export function buffersIn(message: object): Buffer[] {
  return Object.entries(message).flatMap(([key, value]: [string, unknown]) => {
    if (value instanceof Uint8Array) {
      const buffer = Buffer.from(value.buffer, value.byteOffset, value.length)
      Reflect.set(message, key, buffer)
      return buffer
    }
    const isObject = !!value && Object.getPrototypeOf(value) === Object.prototype
    return isObject ? buffersIn(value) : []
  })
}
