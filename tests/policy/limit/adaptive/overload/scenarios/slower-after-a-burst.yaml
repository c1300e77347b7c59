description: A burst has passed and its limit lingers, when the service turns slower with workers to spare
duration: 14s
services:
  app:
    workers: 320
    work: {mean: 20ms, spread: 0.5}
    queue: 1000000
load: {to: app, rate: 560/s, timeout: 500ms, until: 13s}
faults:
  - {kind: kill, service: app, workers: 95%, at: 0s, for: 6s}
  - {kind: surge, factor: 4, at: 4s, for: 500ms}
  - {kind: delay, service: app, slowdown: 4, at: 6s}
steady: off
hypothesis: {from: 6s, success: 99%}
variants:
  guarded: {seawall: config/default.yaml}
