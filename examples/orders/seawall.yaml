# The order service runs this file, and scenario.yaml rehearses it.
name: orders
admin: "${ORDERS_ADMIN:-127.0.0.1:9901}"
store: "${ORDERS_DATABASE:-postgres://localhost/orders}"

upstreams:
  # The service itself: what it admits.
  orders:
    endpoints: 127.0.0.1:8080
    deadline: 5s
    retry: off
    breaker: off
    throttle: off
    rate_limit: {rate: 20/s, key_header: X-Tenant}
    concurrency: {per_key: 32, key_header: X-Tenant}

  # A drill sets these variables to the addresses of its fake services.
  inventory:
    endpoints: "${SEAWALL_URL_INVENTORY:-127.0.0.1:9001}"
    deadline: 2s
  pricing:
    endpoints: "${SEAWALL_URL_PRICING:-127.0.0.1:9002}"
    deadline: 2s
  coupons:
    endpoints: "${SEAWALL_URL_COUPONS:-127.0.0.1:9003}"
    deadline: 250ms
  bank:
    endpoints: "${SEAWALL_URL_BANK:-127.0.0.1:9004}"
    deadline: 3s

# The program binds no listener of this file. A simulation needs a route for each call.
listeners:
  - address: 0
    routes:
      - {prefix: /orders, upstream: orders}
      - {prefix: /stock, upstream: inventory}
      - {prefix: /levels, upstream: inventory, deadline: 10s, criticality: sheddable}
      - {prefix: /prices, upstream: pricing}
      - {prefix: /coupons, upstream: coupons}
      - {prefix: /charges, upstream: bank}
