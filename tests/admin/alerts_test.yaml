# For `promtool test rules`.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: Shedding is an alarm, and a caller over its rate limit is not
    interval: 30s
    input_series:
      - {series: 'seawall_requests_total{upstream="a",outcome="success"}', values: 0+40x20}
      - {series: 'seawall_requests_total{upstream="a",outcome="refused"}', values: 0+60x20}
      - {series: 'seawall_refusals_total{upstream="a",reason="shed"}', values: 0+10x20}
      - {series: 'seawall_refusals_total{upstream="a",reason="rate_limited"}', values: 0+50x20}
    alert_rule_test:
      - alertname: SeawallRefusingRequests
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: a, reason: shed}
            exp_annotations: {summary: 10% of requests to a are refused (shed)}

  - name: A drained replica is not reported as ill, but as forgotten
    interval: 1m
    input_series:
      - {series: 'seawall_replica_available{upstream="a",replica="ill"}', values: 0+0x70}
      - {series: 'seawall_replica_drained{upstream="a",replica="ill"}', values: 0+0x70}
      - {series: 'seawall_replica_available{upstream="a",replica="resting"}', values: 0+0x70}
      - {series: 'seawall_replica_drained{upstream="a",replica="resting"}', values: 1+0x70}
    alert_rule_test:
      - alertname: SeawallReplicaOut
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: a, replica: ill}
            exp_annotations: {summary: Replica ill of a has been out for 10 min}
      - alertname: SeawallOverrideLeftOn
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: a}
            exp_annotations: {summary: A control on a has been in force for an hour; see /status}

  - name: A hung upstream is an alarm, and a busy one is not
    interval: 30s
    input_series:
      - {series: 'seawall_upstream_in_flight{upstream="hung"}', values: 500+0x20}
      - {series: 'seawall_requests_total{upstream="hung",outcome="success"}', values: 90+0x20}
      - {series: 'seawall_requests_total{upstream="hung",outcome="refused"}', values: 0+60x20}
      - {series: 'seawall_upstream_in_flight{upstream="busy"}', values: 500+0x20}
      - {series: 'seawall_requests_total{upstream="busy",outcome="success"}', values: 0+60x20}
    alert_rule_test:
      - alertname: SeawallUpstreamHung
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: hung}
            exp_annotations: {summary: "500 requests to hung are in flight, and none ends"}

  - name: An upstream's 429s are an alarm, though they are client errors
    interval: 30s
    input_series:
      - {series: 'seawall_requests_total{upstream="a",outcome="client_error"}', values: 0+60x20}
      - {series: 'seawall_failures_total{upstream="a",cause="too_many_requests"}', values: 0+30x20}
    alert_rule_test:
      - alertname: SeawallUpstreamAnswers429
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: a}
            exp_annotations: {summary: a answers 50% of requests with 429}
