description: Vouchers take 80 times as long, and hold their workers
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
  - {name: voucher, to: app, operation: voucher, rate: 60/s, timeout: 600ms}
  - {name: image, to: app, operation: image, rate: 300/s, timeout: 600ms}
faults: {kind: delay, service: app, operation: voucher, slowdown: 80, at: 5s}
steady: off
hypothesis:
  - {load: product, from: 11s, success: 99%, p50: 50ms}
variants:
  guarded: {seawall: ../config/default.yaml}
