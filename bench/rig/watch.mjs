// Preloaded into a measured process. It reports the process's own CPU time and memory, and ends it with its parent.
import { readFileSync } from 'node:fs'

function report() {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage()
  globalThis.gc?.()
  const { heapUsed, external, rss } = process.memoryUsage()
  process.send({
    cpuMs: (userCPUTime + systemCPUTime) / 1000,
    // On Linux `maxRSS` starts at the size of the parent, which forked.
    peakMiB:
      (process.platform === 'linux' ? /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] : maxRSS) /
      1024,
    residentMiB: rss / 1024 ** 2,
    liveMiB: (heapUsed + external) / 1024 ** 2,
    handles: process.getActiveResourcesInfo().length,
  })
}

// Worker threads preload it too, and have no channel.
if (process.channel) {
  process.on('message', report)
  process.on('exit', () => process.connected && report())
  process.on('disconnect', () => process.exit())
  process.channel.unref()
}
