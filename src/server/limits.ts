const MIB = 1024 * 1024

/** The body size and the batch length are Geth's defaults, which clients are built to stay under. */
export const MAX_BODY_SIZE: number = 5 * MIB
export const MAX_BATCH_LENGTH = 1000
export const MAX_BATCH_REPLY_SIZE: number = 64 * MIB
export const MAX_DEPTH = 64
export const MAX_VALUES = 500_000
/** Calls of one batch that run at once. */
export const BATCH_CONCURRENCY = 32
export const BODY_TIMEOUT_MS = 30_000
/** Messages of one WebSocket that are served at once; the rest wait in the socket. */
export const MESSAGE_CONCURRENCY = 64
export const SUBSCRIPTIONS_PER_CONNECTION = 10_000
export const MAX_KEY_LENGTH = 256
