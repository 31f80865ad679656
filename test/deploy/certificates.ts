import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { tempFolder } from '../support/folder.ts'

/** A certificate for 127.0.0.1 that signs itself. Needs `openssl` on PATH. */
export function makeCertificate(days = 1) {
  const folder = tempFolder()
  const paths = { cert: join(folder, 'tls.crt'), key: join(folder, 'tls.key') }
  const flags = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days ${days} -subj /CN=test -addext subjectAltName=IP:127.0.0.1`
  execFileSync('openssl', [...flags.split(' '), '-out', paths.cert, '-keyout', paths.key], { stdio: 'pipe' })
  return { folder, paths, pem: { cert: readFileSync(paths.cert), key: readFileSync(paths.key) } }
}
