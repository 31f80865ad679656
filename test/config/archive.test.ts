import { expect, test } from 'vitest'
import { hideUrls } from '../../src/config/config-error.ts'
import { loadConfig } from '../../src/node/config/load.ts'

const load = (variables: Record<string, string>) => {
  const named = Object.entries(variables).map(([name, value]) => [`VERIRPC_ARCHIVE_${name}`, value])
  return loadConfig({ upstream: ['https://a.example', 'https://b.test'] }, Object.fromEntries(named)).archive
}

test('a bucket and its mirrors can be named by variables', () => {
  const mirrors = ['https://user:key@mirror.test/a?token=1', 's3://other']
  expect(load({ URL: 's3://bucket/a/b', ENDPOINT: 'https://s3.test', MIRRORS: mirrors.join() })).toEqual({
    url: 's3://bucket/a/b',
    endpoint: 'https://s3.test/',
    mirrors,
    cacheSize: 32 * 2 ** 20,
  })
})

test.for<[Record<string, string>, RegExp]>([
  [{ URL: 's3://bucket', DIR: 'archive' }, /VERIRPC_ARCHIVE_URL: cannot be used with archive.dir/],
  [{ URL: 's3://id:secret@bucket' }, /VERIRPC_ARCHIVE_URL: expected an http or https URL, or an s3 URL/],
  [{ URL: 'gs://bucket' }, /VERIRPC_ARCHIVE_URL: expected/],
  [{ MIRRORS: 'https://mirror.test' }, /VERIRPC_ARCHIVE_MIRRORS: needs archive.url or archive.dir/],
  [{ DIR: 'archive', ENDPOINT: 'https://s3.test' }, /VERIRPC_ARCHIVE_ENDPOINT: needs an s3 URL/],
])('%j is refused', ([variables, message]) => {
  expect(() => load(variables)).toThrow(message)
})

test("a bucket's URL is hidden like any other", () => {
  expect(hideUrls('unknown option s3://id:secret@bucket/a')).toBe('unknown option <url>')
})
