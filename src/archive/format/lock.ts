import { type FileHandle, mkdir, open } from 'node:fs/promises'
import { join } from 'node:path'
import { tryLock } from 'fs-native-extensions'

/** Nothing if another writer has it. The system frees it when the file is closed or the process dies, however it dies. */
export async function lockForWriting(dir: string): Promise<FileHandle | undefined> {
  await mkdir(dir, { recursive: true })
  const file = await open(join(dir, '.lock'), 'a')
  if (tryLock(file.fd)) return file
  await file.close()
  return undefined
}
