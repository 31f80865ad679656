/** Every colour of text has a contrast of 4.5:1 or more, on both backgrounds of its scheme. */
export const STYLE = `
:root { color-scheme: light dark; --page: #fff; --panel: #f3f4f6; --line: #c9ced6; --text: #1a1d21; --dim: #545b64; --good: #11693a; --warn: #855000; --bad: #b3261e }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171a; --panel: #22262b; --line: #434a52; --text: #e8eaed; --dim: #aab2ba; --good: #5fd38d; --warn: #f2b84b; --bad: #ff8f85 }
}
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem; background: var(--page); color: var(--text); overflow-wrap: anywhere }
h1, h2, h3, h4, p, dl, dd { margin: .4rem 0 } h1 { font-size: 1.1rem } h2 { margin-top: 1.5rem } h3 { font-size: 1.05rem; margin-top: 1.5rem } p:empty { display: none }
section + section { border-top: 1px solid var(--line); margin-top: 2rem }
a { color: inherit } time { white-space: nowrap } small, dt, li time, .dim, .legend { color: var(--dim); font-weight: normal } small, dt, .legend { font-size: .8rem }
.good { color: var(--good) } .warn { color: var(--warn) } .bad { color: var(--bad) } .idle { color: var(--line) }
.verdict { background: var(--panel); border-left: .4rem solid; border-radius: .4rem; padding: .6rem 1rem }
.verdict strong { font-size: 1.4rem } .verdict p { color: var(--text) }
code { background: var(--panel); padding: .1rem .3rem; border-radius: .3rem }
.url { display: flex; gap: .5rem; align-items: center } .url code { flex: 1; padding: .6rem; user-select: all }
button { font: inherit; min-width: 5.5rem; padding: .55rem; color: var(--text); background: var(--page); border: 1px solid var(--dim); border-radius: .3rem; cursor: pointer }
dl { display: flex; flex-wrap: wrap; gap: .2rem 1.3rem } dd { margin: 0; font-variant-numeric: tabular-nums }
.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(18rem, 100%), 1fr)); gap: 0 .75rem }
article { border: 1px solid var(--line); border-radius: .4rem; padding: .4rem .9rem; margin-bottom: .75rem; font-size: .9rem } h4 { font-size: 1rem }
svg { display: block; width: 100%; height: 2.2rem } rect { fill: currentColor } meter { display: block; width: 100% }
.timeline { list-style: none; padding: 0; margin: 0; font-size: .9rem } .timeline li { border-top: 1px solid var(--line); padding: .3rem 0 }
footer { margin-top: 2rem; color: var(--dim) }`
