import { type Address, type Hex, keccak256, pad, type RpcLog, type RpcTransactionReceipt, toHex } from 'viem'
import { type SignedReply, withSiblingHeader } from './liar.ts'

export interface Lie {
  readonly name: string
  readonly request: readonly [method: string, ...params: unknown[]]
  tell(reply: SignedReply<never>): SignedReply
}

interface Facts {
  readonly token: Address
  readonly holder: Address
  /** A final block with transfers, and the first of them. */
  readonly block: Hex
  readonly transaction: Hex
}

export function liesAbout({ token, holder, block, transaction }: Facts): Lie[] {
  const lie = <T>(name: string, request: Lie['request'], change: (result: T) => T): Lie => ({
    name,
    request,
    tell: (reply) => ({ ...reply, result: change(reply.result) }),
  })
  const invented = keccak256('0x')
  const balanceSlot = keccak256(`${pad(holder)}${pad('0x0').slice(2)}`)
  return [
    lie<RpcTransactionReceipt>('a changed receipt', ['eth_getTransactionReceipt', transaction], (receipt) => ({
      ...receipt,
      status: '0x0',
    })),
    lie<RpcTransactionReceipt[]>('an invented receipt', ['eth_getBlockReceipts', block], (receipts) => [
      ...receipts,
      {
        ...receipts[0],
        transactionHash: invented,
        transactionIndex: toHex(receipts.length),
        logs: [],
      } as RpcTransactionReceipt,
    ]),
    lie<RpcLog[]>('an omitted log', ['eth_getLogs', { address: token, fromBlock: '0x0', toBlock: block }], (logs) =>
      logs.slice(0, -1),
    ),
    lie('a false balance', ['eth_getBalance', holder, block], () => '0x0'),
    lie('a false nonce', ['eth_getTransactionCount', holder, block], () => '0x63'),
    lie('a false slot', ['eth_getStorageAt', token, balanceSlot, block], () => pad('0xffffff')),
    { name: 'a false final block', request: ['eth_getBlockByNumber', block, false], tell: withSiblingHeader },
  ]
}
