// What runs in the browser: the copy button, and a refresh that changes only what is new, so that nothing moves.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'

export const REFRESH_MS = 2000

const IDIOMORPH: string = readFileSync(
  createRequire(import.meta.url).resolve('idiomorph/dist/idiomorph.min.js'),
  'utf8',
)

export const SCRIPT: string = `${IDIOMORPH};
// Only the browser knows for certain by which scheme, host and prefix a proxy in between is reached.
function locate(page) {
  const { depth } = page.querySelector('main').dataset
  if (!depth) return
  const base = location.origin + location.pathname.split('/').slice(0, -depth).join('/')
  for (const url of page.querySelectorAll('[data-path]')) url.textContent = base + url.dataset.path
}

function say(level, title, text) {
  for (const verdict of document.querySelectorAll('.verdict')) {
    verdict.className = 'verdict ' + level
    verdict.replaceChildren(...[['strong', title], ['p', text]].map(([tag, textContent]) => Object.assign(document.createElement(tag), { textContent })))
  }
}

// Selected text is left as it is, but never a verdict.
function mayChange(node) {
  if (node.nodeType !== Node.TEXT_NODE) return node.nodeName !== 'BUTTON'
  return getSelection().isCollapsed || !getSelection().containsNode(node, true) || !!node.parentElement.closest('.verdict')
}

let isRefreshing = false
async function refresh() {
  if (document.hidden || isRefreshing || !document.querySelector('.verdict')) return
  isRefreshing = true
  try {
    const reply = await fetch(location.href, { headers: { accept: 'text/html' }, signal: AbortSignal.timeout(5000) })
    const page = new DOMParser().parseFromString(await reply.text(), 'text/html')
    if (!page.querySelector('.verdict')) throw new Error()
    locate(page)
    Idiomorph.morph(document.querySelector('main'), page.querySelector('main'), { callbacks: { beforeNodeMorphed: mayChange } })
  } catch {
    say('bad', 'Not reachable', 'verirpc does not answer. What is shown below is from before.')
  }
  isRefreshing = false
}

document.addEventListener('click', ({ target }) => {
  if (!target.matches('.url button')) return
  const url = target.previousElementSibling
  getSelection().selectAllChildren(url)
  // A page on plain HTTP has no navigator.clipboard.
  target.textContent = document.execCommand('copy') ? 'Copied' : 'Selected'
  setTimeout(() => (target.textContent = 'Copy'), 1500)
})
document.addEventListener('visibilitychange', () => (document.hidden ? say('warn', 'Checking', 'The page was not refreshed while it was hidden.') : refresh()))
setInterval(refresh, ${REFRESH_MS})
locate(document)`
