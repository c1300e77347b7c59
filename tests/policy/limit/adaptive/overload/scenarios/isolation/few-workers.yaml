description: Invoices take 25 times as long, and have all eight workers within half a second
duration: 16s
services:
  app:
    workers: 8
    work: {mean: 20ms, spread: 0.1}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
      cart: {path: /cart, work: 50ms}
      health: {path: /healthz, work: 1ms}
      invoice: {path: "/orders/{id}/invoice", work: 80ms}
load:
  - {name: product, to: app, operation: product, rate: 60/s, timeout: 1s, identities: 20}
  - {name: cart, to: app, operation: cart, rate: 20/s, timeout: 1s, identities: 20}
  - {name: health, to: app, operation: health, rate: 5/s, timeout: 1s}
  - {name: invoice, to: app, operation: invoice, rate: 20/s, timeout: 3s, identities: 20}
faults: {kind: delay, service: app, operation: invoice, slowdown: 25, at: 4s}
steady: off
hypothesis:
  - {load: product, from: 10s, success: 99%}
variants:
  guarded: {seawall: ../config/default.yaml}
