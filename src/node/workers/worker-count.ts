import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'

/** The main thread reads and sends for about this many, and each costs memory. */
const MAX_WORKERS = 4

/** What a container's memory limit must leave for the main thread and its cache, and for each worker. */
const MAIN_BYTES: number = 384 * 1024 ** 2
const WORKER_BYTES: number = 128 * 1024 ** 2

/** None below one and a half CPUs, where a worker would only cost memory. A `memoryLimit` of 0 is none. */
export function workersFor(cpus: number, memoryLimit: number): number {
  const fitting = memoryLimit > 0 ? (memoryLimit - MAIN_BYTES) / WORKER_BYTES : MAX_WORKERS
  return cpus < 1.5 ? 0 : Math.max(0, Math.floor(Math.min(MAX_WORKERS, cpus, fitting)))
}

/** The CPUs that this process may use. Node 20 does not count a container's limit, so it is read from the cgroup. */
export function usableCpus(cgroup = '/sys/fs/cgroup'): number {
  const numbersIn = (file: string): number[] => {
    try {
      return readFileSync(`${cgroup}/${file}`, 'utf8').split(' ').map(Number)
    } catch {
      return []
    }
  }
  const [quota = 0, period = 1] = ['cpu.max', 'cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us'].flatMap(numbersIn)
  // No limit is "max" in version 2 of cgroups, and -1 in version 1.
  return Math.min(availableParallelism(), quota > 0 ? quota / period : Number.POSITIVE_INFINITY)
}
