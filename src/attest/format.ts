// Version 1 of an attestation. docs/attestations.md describes each field.
import { z } from 'zod'
import type { Hex } from '../runtime/bytes.ts'

export const VERSION = 1

function hex(bytes: string): z.ZodType<Hex> {
  const pattern = new RegExp(`^0x([\\da-f]{2})${bytes}$`, 'i')
  return z.string().regex(pattern, 'expected hex of the right length').toLowerCase() as z.ZodType<Hex>
}

const count = z.int().nonnegative()
/** Without its `request`, which evidence holds anyway. All of it is numbers and hex of bounded length. */
export const attestationSchema = z.object({
  version: z.literal(VERSION),
  signer: hex('{20}'),
  contract: z.object({ chainId: count, address: hex('{20}') }),
  block: z.object({ chainId: count, number: count, hash: hex('{32}') }),
  // A later time is no date.
  expiry: count.max(8e12),
  signature: hex('{65}').optional(),
  finalSignature: hex('{65}').optional(),
  header: hex('{1,131072}'),
})
