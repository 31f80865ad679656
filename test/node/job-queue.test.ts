import { expect, test } from 'vitest'
import { LoadShedder } from '../../src/execution/load-shedder.ts'
import { queueJob } from '../../src/node/job-queue.ts'
import { RequestContext } from '../../src/runtime/request.ts'

const queue = (stage: 'begin' | 'finish', run: () => unknown, signal?: AbortSignal) =>
  queueJob({ name: 'test', stage, run }, undefined, { size: 0, signal })

test('work that has begun goes first, and other events come between the jobs', async () => {
  const order: string[] = []
  const note = (name: string) => () => {
    order.push(name)
    setImmediate(() => order.push('event'))
  }
  await Promise.all([queue('begin', note('first')), queue('begin', note('next')), queue('finish', note('rest'))])
  expect(order.slice(0, 5)).toEqual(['first', 'event', 'rest', 'event', 'next'])
})

test('a reply gets its turn although cached reads never stop', async () => {
  let steps = 0
  let hasBegun = false
  const read = async () => {
    for (; !hasBegun && steps < 1000; steps++) await queue('finish', () => {})
  }
  const begin = () => {
    hasBegun = true
  }
  await Promise.all([read(), read(), read(), queue('begin', begin)])
  expect(steps).toBeLessThan(50)
})

test('a reply that is no longer wanted is not verified', async () => {
  const controller = new AbortController()
  const [first, second] = [
    queue('begin', () => controller.abort()),
    queue('begin', expect.unreachable, controller.signal),
  ]
  await Promise.all([first, expect(second).rejects.toMatchObject({ kind: 'busy' })])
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
