import { type FileHandle, mkdir, open, rename, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { tryLock } from 'fs-native-extensions'

/** After a crash or a loss of power, the file has its old text or the new one. Needs the folder's lock. */
export async function replaceFile(path: string, text: string): Promise<void> {
  const draft = `${path}.tmp`
  await writeFile(draft, text, { flush: true })
  await rename(draft, path)
  await syncFolder(dirname(path))
}

export async function syncFolder(path: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === 'win32') return
  const folder = await open(path)
  await folder.sync().finally(() => folder.close())
}

/** Undefined if another writer has the lock. The system frees it when the file is closed or the process dies. */
export async function lockForWriting(dir: string): Promise<FileHandle | undefined> {
  await mkdir(dir, { recursive: true })
  const file = await open(join(dir, '.lock'), 'a')
  if (tryLock(file.fd)) return file
  await file.close()
  return undefined
}
