description: >
  One endpoint of a service turns 100 times slower. It gets a tenth of the requests, but soon holds
  every worker, and the other endpoints wait behind it.
duration: 30s

services:
  app:
    workers: 16
    work: 20ms
    operations:
      item: {path: "/items/{id}"}
      search: {path: "/search?q={slug}", work: 40ms}
      report: {path: "/reports/{id}"}

load:
  - {name: items, to: app, operation: item, rate: 140/s, timeout: 1s}
  - {name: search, to: app, operation: search, rate: 40/s, timeout: 1s}
  - {name: reports, to: app, operation: report, rate: 20/s, timeout: 1s}

faults:
  - {kind: delay, service: app, operation: report, slowdown: 100, at: 10s}

steady: {success: 99%}
hypothesis:
  - {load: items, from: 13s, success: 95%}
  - {load: search, from: 13s, success: 95%}

variants:
  unguarded: {expect: collapse}
  guarded: {expect: hold, seawall: config/slow-endpoint.yaml}
