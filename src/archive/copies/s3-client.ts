import { Readable } from 'node:stream'
import { S3Client } from '@aws-sdk/client-s3'
import type { BoundedHttp } from './bounded-http.ts'

/** What the SDK hands to a request handler. */
interface SignedRequest {
  readonly protocol: string
  readonly hostname: string
  readonly port?: number
  readonly path: string
  readonly query?: Readonly<Record<string, string | string[] | null>>
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string | Readable
}

function ignore(): void {}

/** The SDK finds credentials and signs. Requests go through `http`, since the SDK itself reads replies of any length. */
export function createS3Client(endpoint: string | undefined, http: BoundedHttp): S3Client {
  // That warning is about later versions than the pinned one, and would be a line in the log that is not JSON.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'
  const handle = async ({ protocol, hostname, port, path, query = {}, ...request }: SignedRequest): Promise<object> => {
    const search = Object.entries(query).map(([key, value]) => `${key}=${encodeURIComponent(String(value ?? ''))}`)
    const { status, headers, body } = await http.request({
      origin: `${protocol}//${hostname}${port ? `:${port}` : ''}`,
      path: search.length > 0 ? `${path}?${search.join('&')}` : path,
      method: request.method,
      headers: Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name.toLowerCase(), value])),
      body: request.body,
    })
    return { response: { statusCode: status, headers, body: Readable.from([body], { objectMode: false }) } }
  }
  return new S3Client({
    // Other servers seldom have a host name for each bucket, or a region that matters.
    ...(endpoint && { endpoint, forcePathStyle: true, region: process.env.AWS_REGION || 'us-east-1' }),
    requestHandler: { handle },
    // Without one it writes to the console.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    // The caller retries, since the SDK cannot send a stream again.
    maxAttempts: 1,
    // Not every server knows the newer checksums. Uploads carry Content-MD5, and what is read is verified anyway.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    // undici does not send this header.
    expectContinueHeader: false,
  })
}
