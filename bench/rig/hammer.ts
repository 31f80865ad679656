import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect } from 'node:net'
import { median } from './figures.ts'

const CONNECTIONS = 32

/**
 * Requests a second that a server answers with 200, one after another on each connection. It writes to bare sockets,
 * since an HTTP client would be slower than the servers that it is to compare.
 */
async function hammer(url: string, body: string, ms: number): Promise<number> {
  const { hostname, port, host, pathname, search } = new URL(url)
  const request = Buffer.from(
    `POST ${pathname}${search} HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  )
  const buffer = Buffer.allocUnsafe(1024 * 1024)
  const start = performance.now()
  let answered = 0
  const run = async (): Promise<void> => {
    let lacking = 0
    const onRead = (size: number): boolean => {
      if (lacking === 0) {
        const head = buffer.toString('latin1', 0, buffer.indexOf('\r\n\r\n') + 4)
        assert(head.startsWith('HTTP/1.1 200'), head)
        lacking = head.length + Number(/content-length: (\d+)/i.exec(head)?.[1])
      }
      lacking -= size
      if (lacking > 0) return true
      answered++
      if (performance.now() - start < ms) socket.write(request)
      else socket.destroy()
      return true
    }
    const socket = connect({ host: hostname, port: Number(port), noDelay: true, onread: { buffer, callback: onRead } })
    socket.write(request)
    await once(socket, 'close')
  }
  await Promise.all(Array.from({ length: CONNECTIONS }, run))
  return (1000 * answered) / (performance.now() - start)
}

const TURNS = 20
const WARM_UP_TURNS = 4
const TURN_MS = 400

/** The median rates of two servers. They take turns, so that a change in the machine's speed meets both. */
export async function hammerInTurns(
  url: string,
  baselineUrl: string,
  body: string,
  turns: number = TURNS,
): Promise<[number, number]> {
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let turn = 0; turn < WARM_UP_TURNS + turns; turn++) {
    ours.push(await hammer(url, body, TURN_MS))
    baseline.push(await hammer(baselineUrl, body, TURN_MS))
  }
  return [median(ours.slice(WARM_UP_TURNS)), median(baseline.slice(WARM_UP_TURNS))]
}
