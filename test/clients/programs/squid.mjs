// Indexes the calls to one contract and its logs over RPC, and prints the whole index after each change.
import { EvmBatchProcessor } from '@subsquid/evm-processor'

const [url, address, confirmations] = process.argv.slice(2)
const processor = new EvmBatchProcessor()
  .setRpcEndpoint(url)
  .setRpcDataIngestionSettings({ headPollInterval: 100 })
  .setFinalityConfirmation(Number(confirmations))
  .setBlockRange({ from: 3 })
  .setFields({ trace: { callInput: true } })
  .addLog({ address: [address] })
  .addTrace({ type: ['call'], callTo: [address] })
// Its metrics server has no switch, and would listen on every interface.
processor.getPrometheusServer().serve = async () => ({ port: 0 })

let rows = []
const print = () => console.log(JSON.stringify(rows))
const database = {
  supportsHotBlocks: true,
  connect: async () => ({ height: -1, hash: '0x', top: [] }),
  transact: (_, handle) => handle().then(print),
  async transactHot2({ baseHead, newBlocks }, handle) {
    rows = rows.filter(({ height }) => height <= baseHead.height)
    await handle(undefined, 0, newBlocks.length)
    print()
  },
}

const amountIn = (hex) => Number(`0x${hex.slice(2).slice(-64)}`)
processor.run(database, async ({ blocks }) => {
  for (const { header, logs, traces } of blocks) {
    const logged = logs.map(({ data }) => amountIn(data))
    rows.push({ height: header.height, logged, called: traces.map(({ action }) => amountIn(action.input)) })
  }
})
