description: Every request runs at once, and searches jump to three times the capacity
duration: 25s
services:
  app:
    cores: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
      find: {path: "/find?q={slug}", work: 100ms}
load:
  - {name: product, to: app, operation: product, rate: 240/s, timeout: 600ms}
  - {name: find, to: app, operation: find, rate: 20/s, timeout: 600ms}
faults: {kind: surge, load: find, factor: 30, at: 5s}
steady: off
hypothesis:
  - {load: product, from: 9s, success: 99%, p50: 75ms}
  - {load: find, from: 9s, goodput: 120/s}
variants:
  guarded: {seawall: ../config/default.yaml}
