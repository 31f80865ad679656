import { WebSocket } from 'ws'
import type { JsonChunks } from '../runtime/json.ts'
import { bytesOf, type Piece, piecesOf } from './json-chunks.ts'
import type { SendAccount } from './send-budget.ts'

interface OutgoingMessage {
  readonly pieces: Piece[]
  readonly onSent: () => void
}

/** Sends messages in order and as fast as the client reads, a large one in fragments. */
export class WebSocketWriter {
  readonly #socket: WebSocket
  readonly #account: SendAccount
  readonly #onBacklogRead: () => void
  readonly #queue = new Set<OutgoingMessage>()

  /** `onBacklogRead` is called when the client takes bytes that had to wait for it. */
  constructor(socket: WebSocket, account: SendAccount, onBacklogRead: () => void) {
    this.#socket = socket
    this.#account = account
    this.#onBacklogRead = onBacklogRead
  }

  /** Calls `onSent` when the message has left this process, or never will. */
  send(json: JsonChunks, onSent: () => void): void {
    this.#queue.add({ pieces: piecesOf(json), onSent })
    this.#flush()
  }

  #flush(): void {
    for (const message of this.#queue) {
      while (message.pieces.length > 0) {
        // The end of a write that is under way flushes again.
        if (this.#account.writes > 0 && this.#socket.bufferedAmount > 0) return
        this.#writeNextPiece(message)
      }
      this.#queue.delete(message)
    }
  }

  #writeNextPiece({ pieces, onSent }: OutgoingMessage): void {
    const socket = this.#socket
    if (socket.readyState !== WebSocket.OPEN) {
      pieces.length = 0
      queueMicrotask(onSent)
      return
    }
    const piece = pieces.shift() as Piece
    const fin = pieces.length === 0
    this.#account.startWrite()
    socket.send(piece.length === 1 ? (piece[0] as Piece[number]) : bytesOf(piece), { binary: false, fin }, () => {
      this.#account.endWrite()
      if (hadToWait) this.#onBacklogRead()
      if (fin) onSent()
      this.#flush()
    })
    const hadToWait = socket.bufferedAmount > 0
  }
}
