import { createPrivateKey, X509Certificate } from 'node:crypto'
import { readFileSync, unwatchFile, watchFile } from 'node:fs'
import { createSecureContext, type Server } from 'node:tls'
import type { ServerConfig } from '../config/config.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { ListenError } from './listen-error.ts'

/** Polling follows the links that Kubernetes swaps in a mounted Secret, which `fs.watch` does not. */
const POLL_MS = 1000

type Paths = NonNullable<ServerConfig['tls']>

/** The RPC port's certificate and key, as their files have them. */
export class Certificate {
  pem: { readonly cert: Buffer; readonly key: Buffer }
  readonly #paths: Paths

  /** Throws a `ListenError` that names the cause. */
  constructor(paths: Paths) {
    this.#paths = paths
    this.pem = readPair(paths)
  }

  get expiresAt(): number {
    return Date.parse(new X509Certificate(this.pem.cert).validTo)
  }

  /** Gives new connections the new pair whenever a file changes. Returns the function that ends that. */
  follow(server: Server, log: Logger): () => void {
    const reload = (): void => {
      try {
        const next = readPair(this.#paths)
        if (next.cert.equals(this.pem.cert)) return
        server.setSecureContext(next)
        this.pem = next
        log.info({ expires: new Date(this.expiresAt).toISOString() }, 'reloaded the certificate')
      } catch (error) {
        log.warn(`the old certificate stays in force: ${(error as Error).message}`)
      }
    }
    const files = Object.values(this.#paths)
    for (const file of files) watchFile(file, { interval: POLL_MS, persistent: false }, reload)
    return (): void => {
      for (const file of files) unwatchFile(file, reload)
    }
  }
}

function readPair(paths: Paths): Certificate['pem'] {
  const read = (name: keyof Paths): Buffer => {
    try {
      return readFileSync(paths[name])
    } catch (error) {
      throw new ListenError(['tls', name], `the ${name} file cannot be read (${(error as NodeJS.ErrnoException).code})`)
    }
  }
  const pem = { cert: read('cert'), key: read('key') }
  try {
    createSecureContext(pem)
    // TLS alone would take an empty file, or a key of another algorithm.
    if (new X509Certificate(pem.cert).checkPrivateKey(createPrivateKey(pem.key))) return pem
  } catch {}
  throw new ListenError(['tls', 'cert'], 'expected a PEM certificate, and its own key without a passphrase')
}
