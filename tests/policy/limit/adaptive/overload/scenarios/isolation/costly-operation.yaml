description: Exports jump to three times the capacity
duration: 25s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
      find: {path: "/find?q={slug}", work: 100ms}
      export: {path: "/orders/{uuid}/export", work: 1s}
      image: {path: "/img/{hash}.png", work: 1ms, holds_worker: false}
      updates: {path: "/updates/{id}", work: 2s, holds_worker: false}
load:
  - {name: product, to: app, operation: product, rate: 240/s, timeout: 600ms}
  - {name: find, to: app, operation: find, rate: 20/s, timeout: 600ms}
  - {name: export, to: app, operation: export, rate: 2/s, timeout: 6s}
  - {name: image, to: app, operation: image, rate: 300/s, timeout: 600ms}
  - {name: updates, to: app, operation: updates, rate: 15/s, timeout: 10s}
faults: {kind: surge, load: export, factor: 30, at: 5s}
steady: off
hypothesis:
  - {load: updates, from: 5s, success: 99%}
  - {load: product, from: 11s, success: 98%, p50: 50ms}
  - {load: export, from: 11s, until: 22s, goodput: 7/s}
variants:
  guarded: {seawall: ../config/default.yaml}
