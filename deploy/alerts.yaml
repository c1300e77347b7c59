# Prometheus alert rules for Seawall. List this file under `rule_files`.
# `critical` means that callers are losing requests; `warning`, that somebody should look today.
groups:
  - name: seawall
    rules:
      - alert: SeawallRefusingRequests
        # Rate limits and missing keys are about a caller, and not about the upstream.
        expr: |
          sum by (job, upstream, reason) (
            rate(seawall_refusals_total{reason!~"rate_limited|never_fits|missing_key"}[2m]))
          / ignoring (reason) group_left
          sum by (job, upstream) (rate(seawall_requests_total[2m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests to {{ $labels.upstream }} are refused
            ({{ $labels.reason }})

      - alert: SeawallUpstreamFailing
        expr: |
          sum by (job, upstream) (rate(seawall_requests_total{outcome=~"failed|timeout"}[2m]))
          / sum by (job, upstream) (rate(seawall_requests_total[2m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests to {{ $labels.upstream }} fail or time out

      - alert: SeawallUpstreamHung
        # Without a deadline, requests that are stuck never show up as timeouts.
        expr: |
          sum by (job, upstream) (min_over_time(seawall_upstream_in_flight[1m])) >= 10
          and sum by (job, upstream) (rate(seawall_requests_total{outcome!="refused"}[1m])) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} requests to {{ $labels.upstream }} are in flight, and none ends"

      - alert: SeawallUpstreamAnswers429
        expr: |
          sum by (job, upstream) (rate(seawall_failures_total{cause="too_many_requests"}[2m]))
          / sum by (job, upstream) (rate(seawall_requests_total[2m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.upstream }} answers {{ $value | humanizePercentage }} of requests with 429

      - alert: SeawallStoreUnavailable
        expr: sum by (job) (rate(seawall_rejections_total{reason="store_unavailable"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Requests with an idempotency key are refused, because the store does not answer

      - alert: SeawallAtCeiling
        expr: rate(seawall_rejections_total{reason=~".+_ceiling"}[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The proxy at {{ $labels.instance }} refuses requests ({{ $labels.reason }})

      - alert: SeawallIsTheBottleneck
        expr: avg_over_time(seawall_bottleneck[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} cannot keep up; give it more CPU

      - alert: SeawallReloadFailed
        expr: seawall_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} refused its file and runs on an older one

      - alert: SeawallBreakerNotClosed
        # Open and half open take turns during an outage, so neither lasts long enough to alert on.
        expr: seawall_upstream_breaker{state="closed"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The breaker of {{ $labels.upstream }} has not been closed for 5 minutes

      - alert: SeawallReplicaOut
        expr: seawall_replica_available == 0 unless seawall_replica_drained == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.replica }} of {{ $labels.upstream }} has been out for 10 min

      - alert: SeawallRetryBudgetSpent
        expr: sum by (job, upstream) (rate(seawall_upstream_over_budget_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests to {{ $labels.upstream }} need more retries than the budget allows

      - alert: SeawallOverrideLeftOn
        expr: |
          seawall_upstream_breaker_forced == 1
          or seawall_upstream_fault_injected == 1
          or seawall_upstream_admitted_ratio < 1
          or max without (replica) (seawall_replica_drained) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A control on {{ $labels.upstream }} has been in force for an hour; see /status

      - alert: SeawallNotReady
        expr: seawall_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} has not been ready for 5 minutes
