export interface Reply<T> {
  readonly result?: T
  readonly error?: { readonly code: number; readonly message: string; readonly data?: { readonly reason?: string } }
  readonly status: number
  readonly assurance: string | null
  readonly basis: string | null
}

export function post(url: string, body: string): Promise<Response> {
  return fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body })
}

/** One call, with what a client library would hide: the HTTP status and the labels. */
export async function ask<T>(url: string, method: string, ...params: unknown[]): Promise<Reply<T>> {
  const response = await post(url, JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }))
  const body = (await response.json()) as Pick<Reply<T>, 'result' | 'error'>
  const { status, headers } = response
  return { ...body, status, assurance: headers.get('x-verirpc-assurance'), basis: headers.get('x-verirpc-basis') }
}

export function resultOf<T>({ result, error }: Reply<T>): T {
  if (error) throw new Error(`${error.message} (${error.code})`)
  return result as T
}

export async function call<T>(url: string, method: string, ...params: unknown[]): Promise<T> {
  return resultOf(await ask<T>(url, method, ...params))
}
