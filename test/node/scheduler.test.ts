import { expect, test } from 'vitest'
import { LoadShedder } from '../../src/execution/load-shedder.ts'
import { schedule } from '../../src/node/scheduler.ts'
import { runInSteps } from '../../src/runtime/platform.ts'
import { RequestContext } from '../../src/runtime/request.ts'

test('work that has begun goes first, and other events come between the steps', async () => {
  const order: string[] = []
  const step = (name: string) => {
    order.push(name)
    // Longer than a turn of an idle loop, so that no two steps share one.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)
    setImmediate(() => order.push('event'))
  }
  function* steps() {
    yield
    step('second half')
  }
  const begin = (name: string) => schedule('begin').then(() => step(name))
  await Promise.all([begin('first half').then(() => runInSteps(steps())), begin('next')])
  expect(order.filter((name) => name !== 'event')).toEqual(['first half', 'second half', 'next'])
  expect(order.slice(0, order.indexOf('next'))).toContain('event')
})

test('a reply gets its turn although cached reads never stop', async () => {
  let steps = 0
  let hasBegun = false
  const read = async () => {
    for (; !hasBegun && steps < 1000; steps++) await schedule('finish')
  }
  const begin = async () => {
    await schedule('begin')
    hasBegun = true
  }
  await Promise.all([read(), read(), begin()])
  expect(steps).toBeLessThan(50)
})

test('a new request is refused while the backlog would take too long, and one that was let in is not', async () => {
  let spent = 0
  let delay = 50
  const loadShedder = new LoadShedder(
    () => spent,
    () => delay,
  )
  const verified = async () => {
    await null
    spent += 10
  }
  for (let round = 0; round < 500; round++) await loadShedder.count(verified())
  const [early, late] = [new RequestContext(1000), new RequestContext(1000)]
  loadShedder.admit(early, 1000)
  let release = () => {}
  const held = new Promise<void>((resolve) => {
    release = resolve
  })
  const fetches = Array.from({ length: 37 }, (_, n) => [
    loadShedder.count(held),
    loadShedder.expect(`${n}`, held),
    loadShedder.expect(`${n}`, held),
  ]).flat()
  expect(() => loadShedder.admit(late, 1000)).toThrow(expect.objectContaining({ reason: 'overloaded' }))
  loadShedder.admit(new RequestContext(1000), 1200)
  loadShedder.admit(new RequestContext(500, early), 1000)
  delay = 0
  loadShedder.admit(new RequestContext(1000), 1000)
  delay = 50
  release()
  await Promise.all(fetches)
  loadShedder.admit(late, 1000)
})
