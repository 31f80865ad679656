import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'

export const REQUEST_ID_HEADER = 'x-request-id'
/** A UUID, or the id of any usual proxy, and nothing that could do harm in a header, a log or a page. */
const SANE = /^[\w.:=/+@-]{1,128}$/

const prefix: string = randomBytes(6).toString('hex')
let count = 0

/** The client's own, or else one that no other request to any replica has. A random one for each would cost more. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers[REQUEST_ID_HEADER]
  return typeof given === 'string' && SANE.test(given) ? given : `${prefix}-${(++count).toString(36)}`
}
