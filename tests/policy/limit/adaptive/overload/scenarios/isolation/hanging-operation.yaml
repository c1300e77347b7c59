description: Vouchers never end, and hold their workers for good
duration: 25s
services:
  app:
    workers: 20
    work: {mean: 25ms, spread: 0.4}
    queue: 1000000
    operations:
      product: {path: "/products/{id}"}
      find: {path: "/find?q={slug}", work: 100ms}
      voucher: {path: "/vouchers/{slug}"}
      image: {path: "/img/{hash}.png", work: 1ms, holds_worker: false}
load:
  - {name: product, to: app, operation: product, rate: 240/s, timeout: 600ms}
  - {name: find, to: app, operation: find, rate: 20/s, timeout: 600ms}
  - {name: voucher, to: app, operation: voucher, rate: 20/s, timeout: 600ms}
  - {name: image, to: app, operation: image, rate: 300/s, timeout: 600ms}
faults: {kind: delay, service: app, operation: voucher, slowdown: 1000, at: 5s}
steady: off
min_hits: 3
hypothesis:
  - {load: product, from: 5s, success: 99%}
variants:
  guarded: {seawall: ../config/default.yaml}
