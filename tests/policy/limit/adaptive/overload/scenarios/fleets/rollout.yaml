description: Four proxies are replaced during an overload
duration: 35s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
load:
  - {name: product, to: app, operation: product, rate: 240/s, timeout: 600ms}
faults: {kind: surge, factor: 10, at: 5s}
steady: off
hypothesis:
  - {from: 15s, goodput: 750/s, p50: 100ms}
variants:
  guarded: {seawall: {file: ../config/default.yaml, proxies: 4, rollout: {at: 7s, every: 2s}}}
