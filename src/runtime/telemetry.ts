// The log and the metrics as the core sees them. On Node they are pino and Prometheus.

type LogMethod = ((message: string) => void) & ((fields: object, message: string) => void)

export interface Logger extends Readonly<Record<'debug' | 'info' | 'warn' | 'error', LogMethod>> {
  child(fields: Record<string, string>): Logger
}

type Labels = Readonly<Record<string, string>>
type Counters =
  | 'upstreamCalls'
  | 'upstreamBytes'
  | 'upstreamMethodBytes'
  | 'upstreamUnits'
  | 'upstreamCost'
  | 'upstreamDenials'
  | 'failedChecks'
  | 'dissents'
  | 'reorgs'
  | 'unknownForms'
  | 'evmCalls'

export interface Metrics extends Readonly<Record<Counters, { inc(labels: Labels, amount?: number): void }>> {
  readonly upstreamDuration: { observe(labels: Labels, seconds: number): void }
  readonly reorgDepth: { observe(labels: Labels, blocks: number): void }
  readonly filters: { set(labels: Labels, count: number): void }
  /** The caller keeps the series and counts in it, since finding it by its labels is too slow for a cache. */
  cacheLookups(kind: string, result: 'hit' | 'miss'): { count: number }
}

export interface Telemetry<M extends Metrics = Metrics> {
  readonly log: Logger
  readonly metrics: M
}
