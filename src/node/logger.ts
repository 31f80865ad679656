import { type DestinationStream, pino } from 'pino'
import type { Logger } from '../runtime/telemetry.ts'

/** One JSON object a line, so that no text can forge a line of its own. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  const formatters = { level: (label: string): object => ({ level: label }) }
  return pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination)
}
