description: Quick critical lookups beside sheddable exports at three times the capacity
duration: 25s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
      export: {path: "/orders/{uuid}/export", work: 1s}
load:
  - {name: product, to: app, operation: product, rate: 240/s, timeout: 600ms, criticality: critical}
  - {name: export, to: app, operation: export, rate: 2/s, timeout: 6s, criticality: sheddable}
faults: {kind: surge, load: export, factor: 30, at: 5s}
steady: off
hypothesis:
  - {load: product, from: 10s, success: 99%}
variants:
  guarded: {seawall: ../config/no-deadline.yaml}
