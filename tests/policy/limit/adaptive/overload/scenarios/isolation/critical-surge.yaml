description: Critical lookups jump to twice the capacity, so steady sheddable exports give way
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
  - {name: product, to: app, operation: product, rate: 200/s, timeout: 600ms, criticality: critical}
  - {name: export, to: app, operation: export, rate: 8/s, timeout: 6s, criticality: sheddable}
faults: {kind: surge, load: product, factor: 8, at: 5s}
steady: off
hypothesis:
  - {load: product, from: 11s, goodput: 700/s}
variants:
  guarded: {seawall: ../config/no-deadline.yaml}
