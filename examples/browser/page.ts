import { verified } from 'verirpc/viem'
import { type Address, createPublicClient, encodeFunctionData, erc20Abi, type Hex, http } from 'viem'

/** `serve.ts` fills this in. The first upstream lies. */
declare const DEMO: { upstreams: { name: string; url: string }[]; token: Address; holder: Address }

const trusting = createPublicClient({ transport: http(DEMO.upstreams[0]?.url) })
// `hardfork` gives the rules of this local chain's EVM. Those of Ethereum are built in.
const client = createPublicClient({ transport: verified({ upstreams: DEMO.upstreams, hardfork: 'osaka' }) })
const { provider } = client.transport

function show(id: string, text: string): void {
  document.getElementById(id)?.replaceChildren(text)
}

async function showBalances(): Promise<void> {
  const balanceOf = { abi: erc20Abi, functionName: 'balanceOf', args: [DEMO.holder] } as const
  show('claimed', (await trusting.readContract({ address: DEMO.token, ...balanceOf })).toLocaleString('en-US'))
  // `client.readContract` gives the same balance, without its labels.
  const { result, assurance, block } = await provider.requestVerified<Hex>({
    method: 'eth_call',
    params: [{ to: DEMO.token, data: encodeFunctionData(balanceOf) }, 'latest'],
  })
  show('verified', BigInt(result).toLocaleString('en-US'))
  show('labels', `It is ${assurance}, at block ${block?.number}.`)
}

function showError({ message }: Error): void {
  show('verified', '?')
  show('labels', message)
}

provider.on('lie', ({ upstream, check, block }) => show('lie', `Caught "${upstream}" at block ${block}: ${check}.`))
client.watchBlockNumber({ onBlockNumber: () => showBalances().catch(showError), onError: showError })
showBalances().catch(showError)
