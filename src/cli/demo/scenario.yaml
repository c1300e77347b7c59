# scenarios/slow-endpoint.yaml, cut short. Each load is named after its endpoint.
name: demo
duration: 10s
services:
  service:
    workers: 16
    work: 20ms
    operations:
      item: {path: "/items/{id}"}
      search: {path: "/search?q={slug}", work: 40ms}
      report: {path: "/reports/{id}"}
load:
  - {name: items, to: service, operation: item, rate: 140/s, timeout: 1s}
  - {name: search, to: service, operation: search, rate: 40/s, timeout: 1s}
  - {name: reports, to: service, operation: report, rate: 20/s, timeout: 1s}
faults:
  - {kind: delay, service: service, operation: report, slowdown: 100, at: 3s}
hypothesis: {load: items, from: 6s, success: 95%}
steady: off
max_lag: 250ms
variants:
  without: {expect: collapse}
  with: {expect: hold, seawall: seawall.yaml}
