// What an app does with the installed package. It runs unchanged in Node, a page, a worker and an extension.
import { verified } from 'verirpc/viem'
import { createPublicClient, encodeFunctionData, erc20Abi } from 'viem'

/** `mine` and `reorg` are the calls that make the node do so. */
export async function run({ options, nodeUrl, token, holder, signedBlock, mine, reorg }, storage) {
  const client = createPublicClient({ transport: verified({ ...options, storage }) })
  const { provider } = client.transport
  const liars = new Set()
  provider.on('lie', ({ upstream }) => liars.add(upstream))

  const logs = await client.getLogs({ address: token, fromBlock: 0n })
  const { transactions } = await client.getBlock({ blockNumber: BigInt(signedBlock), includeTransactions: true })
  const data = encodeFunctionData({ abi: erc20Abi, functionName: 'balanceOf', args: [holder] })
  const balance = await provider.requestVerified({ method: 'eth_call', params: [{ to: token, data }, signedBlock] })

  const events = []
  let onEvent
  const onLogs = (some) => onEvent(events.push(...some.map(({ data, removed }) => Number(data) * (removed ? -1 : 1))))
  const unwatch = client.watchEvent({ address: token, onLogs })
  for (const [calls, count] of [
    [mine, 1],
    [reorg, 3],
  ]) {
    const seen = new Promise((resolve) => {
      onEvent = (length) => length >= count && resolve()
    })
    for (const [method, ...params] of calls) {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })
      await (await fetch(nodeUrl, { method: 'POST', headers: { 'content-type': 'application/json' }, body })).text()
    }
    await seen
  }
  unwatch()
  return {
    lastLog: Number(logs.at(-1).data),
    sender: transactions[0].from,
    balance: { ...balance, result: Number(balance.result) },
    events,
    liars: [...liars],
    problems: provider.status().upstreams.flatMap(({ problem }) => problem ?? []),
  }
}
