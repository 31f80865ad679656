/** Every wait that follows from a chain's `timeout`, as a share of it. */
const SHARES = {
  /** A request from start to end. A tip also counts as a vote for this long. */
  request: 1,
  /** A step that may fail, and must leave as long again for the alternative. */
  attempt: 1 / 2,
  /** A step that only saves work, or that the request can do without. */
  optionalStep: 1 / 8,
  /** The longest wait for one upstream before another is asked beside it, so that three get their chance. */
  hedge: 1 / 3,
  /** The most that this process's own load may lengthen that wait. */
  hedgeUnderLoad: 1 / 4,
  /** The longest wait for the remaining upstreams once a quorum has replied. */
  grace: 1 / 4,
  /** The wait for a slow upstream whose reply could change the result. */
  tieBreak: 1 / 2,
  /** A poll that has taken this long gets a second beside it. */
  repoll: 1 / 4,
  /** The longest time between polls while no block is due: just short of when the last tips expire. */
  quietPoll: 0.9,
  /** While the head was confirmed this recently, a request that runs out of time is not blamed on the chain. */
  freshHead: 1 / 2,
  /** New requests are refused while verifying the fetches under way would take longer than this. */
  backlog: 1 / 3,
  /** A log search that finished a block this shortly before its deadline would succeed on a smaller range. */
  logProgress: 1 / 4,
  /** The wait of `eth_getFilterChanges` for the events of the newest block. */
  filterCatchUp: 1 / 4,
  /** The wait for the archive's hash index before the upstreams are asked. */
  indexLookup: 1 / 16,
  /** The try at linking the first head to a saved block, after a vote on that block has used up an `attempt`. */
  prunedWalk: 1 / 4,
  /** Reading the headers of one archive chunk. */
  chunkRead: 1 / 4,
  /** A mirror that takes this long to give a bad chunk is paused, so that several cannot use up a request. */
  slowFault: 1 / 16,
  /** An audit starts only as many calls at once as the lowest rate limit lets through in this time. */
  auditBatch: 1 / 4,
  /** The CPU time that one call may take in the EVM. */
  evm: 1 / 4,
  /** A call that is run here gives way to the vote after this long. That vote began after an `optionalStep`. */
  localCall: 3 / 4,
  /** All of `verirpc check`. */
  checkCommand: 10,
} as const

/** In milliseconds. */
export type Timeouts = Readonly<Record<keyof typeof SHARES, number>>

export function timeoutsOf({ timeout }: { readonly timeout: number }): Timeouts {
  return Object.fromEntries(Object.entries(SHARES).map(([name, share]) => [name, timeout * share])) as Timeouts
}
