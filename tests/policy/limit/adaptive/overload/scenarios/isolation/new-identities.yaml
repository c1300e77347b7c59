description: Every request of a flood has a new credential
duration: 16s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
load:
  - {name: regulars, to: app, operation: product, rate: 400/s, timeout: 600ms, identities: 40}
  - {name: flood, to: app, operation: product, rate: 30/s, timeout: 600ms, identities: unlimited}
faults: {kind: surge, load: flood, factor: 100, at: 5s}
steady: off
hypothesis:
  - {load: regulars, from: 8s, success: 99%}
variants:
  guarded: {seawall: ../config/default.yaml}
