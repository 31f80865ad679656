/**
 * A bundle for browsers has this in place of tldts, whose list of suffixes would be a quarter of its size. It may take two
 * operators for one, as `a.co.uk` and `b.co.uk`, but never one for two.
 */
export function getDomain(host: string): string | null {
  const labels = host.replace(/\.+$/, '').split('.')
  const isAddress = /^[\d.]+$|^\[/.test(host)
  return isAddress || labels.length < 2 ? null : labels.slice(-2).join('.')
}
