# A shop's front door. Only `listeners` and `upstreams` are required; configuration.md in the
# manual has every key. Try it, in this folder, with:
#
#   seawall check seawall.yaml
#   seawall proxy --config seawall.yaml

listeners:
  - address: 127.0.0.1:8080     # 0.0.0.0:8080 would accept other hosts' requests
    routes:                     # order does not matter: the longest prefix wins
      - prefix: /
        upstream: catalogue
        deadline: 1s

      # An orchestrator's probe must never be shed.
      - {prefix: /ready, upstream: catalogue, guard: off}

      # Slow by nature, so it gets more time and may hold only a few of the service's workers.
      - prefix: /export
        upstream: catalogue
        deadline: 1min
        hedge: off
        concurrency: {limit: 2}

      # Each API key has an allowance. Requests without one share a single allowance.
      - prefix: /search
        upstream: catalogue
        deadline: 500ms
        rate_limit: {rate: 20/s, burst: 40, key_header: X-Api-Key, overrides: {partner: 200/s}}

      # The page can do without these: shed them first, and answer with something rather than 503.
      - prefix: /suggestions
        upstream: suggestions
        strip_prefix: true
        deadline: 150ms
        criticality: sheddable
        fallback: {stale: 5min, content_type: application/json, body: "[]"}

upstreams:
  # Retries, the breaker, the adaptive concurrency limit and ejection are on without being named.
  catalogue:
    endpoints: [127.0.0.1:9001, 127.0.0.1:9002]
    health: {path: /ready, interval: 500ms}
    hedge: {after: p95}         # repeatable requests only, paid for from the retry budget

  suggestions:
    endpoints: [127.0.0.1:9003]
    retry: off
    breaker: {slow_call: 100ms}
