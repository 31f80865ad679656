import type { Minute } from '../../upstream/history.ts'
import { count, type Html, html } from './html.ts'

const STEP = 5
const HEIGHT = 30
const LEAST_HEIGHT = 3

export const LEGEND: Html = html`<p class="legend">A bar for each minute of the last hour. <span class="good">■</span> Answered; taller is slower.
<span class="warn">■</span> Failed or lagged. <span class="bad">■</span> Lied or was outvoted.</p>`

/** One upstream's last hour. Trouble is also told by height, for those who cannot tell the colours apart. */
export function plot(minutes: readonly Minute[]): Html {
  const latencyOf = ({ latencyMs, replies }: Minute): number => (replies > 0 ? latencyMs / replies : 0)
  const slowest = Math.max(1, ...minutes.map(latencyOf))
  const levelOf = ({ lies, failures, wasUnfit, replies }: Minute): string =>
    lies > 0 ? 'bad' : failures > 0 || wasUnfit ? 'warn' : replies > 0 ? 'good' : 'idle'
  const bars = minutes.map((minute, index) => {
    const { startsAt, replies, failures, lies } = minute
    const level = levelOf(minute)
    const heights: Record<string, number> = { bad: HEIGHT, warn: 0.8 * HEIGHT, idle: 1 }
    const height = Math.round(heights[level] ?? Math.max(LEAST_HEIGHT, (0.6 * HEIGHT * latencyOf(minute)) / slowest))
    const title = `${new Date(startsAt).toISOString().slice(11, 16)} UTC: ${count(replies)} replies in ${count(latencyOf(minute))} ms each, ${count(failures)} failed, ${count(lies)} false or outvoted`
    return html`<rect class="${level}" x="${index * STEP}" y="${HEIGHT - height}" width="${STEP - 1}" height="${height}"><title>${title}</title></rect>`
  })
  const troubled = minutes.filter((minute) => ['bad', 'warn'].includes(levelOf(minute))).length
  return html`<svg viewBox="0 0 ${minutes.length * STEP} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="Trouble in ${troubled} of the last ${minutes.length} minutes">${bars}</svg>`
}
