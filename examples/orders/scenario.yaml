description: Coupons hang while one tenant floods the service. The other tenants' orders go through.
duration: 10s
max_lag: 1s

services:
  orders:
    # A drill runs the program. A simulation plays the keys below it.
    command: ["${ORDERS_PROGRAM:-build/orders}", seawall.yaml, "{port}"]
    workers: 256
    calls:
      - parallel: [inventory, pricing, {to: coupons, optional: true}]
      - {to: bank, method: POST}
  inventory: {work: 20ms}
  pricing: {work: 20ms}
  coupons: {work: 20ms}
  bank: {work: 30ms}

load:
  - name: tenants
    to: orders
    path: /orders
    method: POST
    rate: 25/s
    timeout: 4s
    identities: {count: 20, header: X-Tenant}
  - name: flood
    to: orders
    path: /orders
    method: POST
    rate: 60/s
    from: 3s
    identities: {count: 1, header: X-Tenant}

faults: {kind: delay, service: coupons, delay: 20s, at: 3s, for: 5s}

min_samples: 40
min_hits: 5
hypothesis: {load: tenants, success: 99%, recovery: 2s}

variants:
  guarded:
    seawall: {file: seawall.yaml, embedded: true}
