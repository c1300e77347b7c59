description: Instant answers and slow work share a path, and the slow kind triples the capacity
duration: 25s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      cached: {path: /query, work: 1ms, holds_worker: false}
      computed: {path: /query, work: 400ms}
load:
  - {name: cached, to: app, operation: cached, rate: 300/s, timeout: 600ms}
  - {name: computed, to: app, operation: computed, rate: 20/s, timeout: 2s}
faults: {kind: surge, load: computed, factor: 7.5, at: 5s}
steady: off
hypothesis:
  - {load: computed, from: 11s, until: 23s, goodput: 40/s}
variants:
  guarded: {seawall: ../config/default.yaml}
