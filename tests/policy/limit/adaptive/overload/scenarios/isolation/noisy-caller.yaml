description: One caller asks for five times the capacity, and four others for half of it
duration: 16s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
load:
  - {name: quiet, to: app, operation: product, rate: 400/s, timeout: 600ms, identities: 4}
  - {name: noisy, to: app, operation: product, rate: 80/s, timeout: 600ms, identities: 1}
faults: {kind: surge, load: noisy, factor: 50, at: 5s}
steady: off
hypothesis:
  - {load: quiet, from: 8s, success: 99%}
  - {from: 8s, goodput: 760/s}
variants:
  guarded: {seawall: ../config/default.yaml}
