description: Cache hits, lookups, searches, exports and long polls fill half of the workers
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
steady: off
hypothesis:
  - {from: 0s, success: 99.9%}
variants:
  guarded: {seawall: ../config/default.yaml}
