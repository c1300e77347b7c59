description: Reports take 15 times as long, fill every worker, and are still answered in time
duration: 14s
services:
  app:
    workers: 16
    work: {mean: 80ms, spread: 0.2}
    queue: 1000000
    operations:
      item: {path: "/items/{id}"}
      report: {path: "/reports/{id}"}
load:
  - {name: item, to: app, operation: item, rate: 80/s, timeout: 1500ms}
  - {name: report, to: app, operation: report, rate: 20/s, timeout: 1500ms}
faults: {kind: delay, service: app, operation: report, slowdown: 15, at: 4s}
steady: off
hypothesis:
  - {load: item, from: 7s, success: 99%}
variants:
  guarded: {seawall: ../config/default.yaml}
