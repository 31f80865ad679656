// Preloaded into a measured process. It reports the process's own CPU time and memory, and ends it with its parent.
function report() {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage()
  globalThis.gc?.()
  const { heapUsed, external } = process.memoryUsage()
  process.send({
    cpuMs: (userCPUTime + systemCPUTime) / 1000,
    peakMiB: maxRSS / 1024,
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
