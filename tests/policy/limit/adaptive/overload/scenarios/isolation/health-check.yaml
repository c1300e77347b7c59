description: A rare, instant health check waits in the same queue as an operation that surges
duration: 12s
services:
  app:
    workers: 8
    work: {mean: 50ms, spread: 0.1}
    queue: 1000000
    operations:
      page: {path: /page}
      health: {path: /healthz, work: 1ms}
load:
  - {name: page, to: app, operation: page, rate: 64/s, timeout: 1s}
  - {name: health, to: app, operation: health, rate: 5/s, timeout: 1s}
faults: {kind: surge, load: page, factor: 5, at: 4s}
steady: off
hypothesis:
  - {load: page, from: 5s, until: 9s, goodput: 105/s}   # about 117/s with no health check
variants:
  guarded: {seawall: ../config/default.yaml}
