// Fetches and verifies a range exactly as `archive sync` does, senders included, and writes nothing.
import { fetchBlocks } from '../../dist/archive/syncer.js'
import { openChainAlone } from '../../dist/commands/one-chain.js'
import { startWorkers } from '../../dist/commands/start-workers.js'
import { loadConfig } from '../../dist/node/config/load.js'
import { sharedController } from '../../dist/runtime/async.js'
import { RequestContext } from '../../dist/runtime/request.js'

const [file, from, to] = process.argv.slice(2)
const config = loadConfig({ config: file }, {})
const chain = openChainAlone(config, config.chains[0])
await startWorkers(config, chain.log)
const { signal } = sharedController()
chain.start()
await chain.consensus.header('finalized', RequestContext.until(signal))
let count = 0
for await (const _ of fetchBlocks(chain, { from: Number(from), to: Number(to) }, signal)) count++
process.exit(count === to - from + 1 ? 0 : 1)
