import { createHash } from 'node:crypto'
import escapeHtml from 'escape-html'

/** Text that is HTML already. Everything else that goes into a template is escaped. */
export class Html {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

export function html(parts: TemplateStringsArray, ...values: unknown[]): Html {
  const write = (value: unknown): string => {
    if (value instanceof Html) return value.text
    return Array.isArray(value) ? value.map(write).join('') : escapeHtml(value === false ? '' : String(value ?? ''))
  }
  return new Html(parts.map((part, index) => part + write(values[index])).join(''))
}

export function count(value: number, digits = 0): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: digits })
}

export function blockName(block: number | string | null): string {
  return typeof block === 'number' ? count(block) : (block ?? '')
}

export function time(iso: string): string {
  return `${iso.slice(0, 19).replace('T', ' ')} UTC`
}

export function duration(seconds: number): string {
  const [amount, unit] =
    seconds < 120
      ? [seconds, 's']
      : seconds < 7200
        ? [seconds / 60, 'min']
        : seconds < 172_800
          ? [seconds / 3600, 'h']
          : [seconds / 86_400, 'days']
  return `${count(Math.floor(amount))} ${unit}`
}

/** Labelled values. One without a value is left out. */
export function facts(entries: readonly (readonly [name: string, value: unknown])[]): Html {
  const shown = entries.filter(([, value]) => value !== null && value !== undefined && value !== false)
  return html`<dl>${shown.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`
}

/** Newest first. Each item has an id, so that a refresh moves it and does not rewrite it. */
export function timeline<T extends { readonly time: string }>(
  scope: string,
  items: readonly T[],
  write: (item: T) => Html,
): Html {
  const lines = new Set(items.map((item) => html`<time>${time(item.time)}</time> ${write(item)}`.text))
  const idOf = (line: string): string =>
    createHash('sha256')
      .update(scope + line)
      .digest('hex')
      .slice(0, 12)
  return html`<ul class="timeline">${[...lines].map((line) => html`<li id="i${idOf(line)}">${new Html(line)}</li>`)}</ul>`
}
