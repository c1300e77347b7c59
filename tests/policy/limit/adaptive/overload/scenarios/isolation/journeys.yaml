description: Visitors need four calls in a row, and jump to three times the capacity of 200 a second
duration: 16s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
load:
  - {name: visitors, to: app, operation: product, rate: 100/s, timeout: 600ms, identities: unlimited, journey: {repeat: 4}}
faults: {kind: surge, factor: 6, at: 5s}
steady: off
hypothesis:
  - {from: 8s, goodput: 180/s}
variants:
  guarded: {seawall: ../config/default.yaml}
