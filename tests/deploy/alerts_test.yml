# For `promtool test rules`. Each rule has a case that fires, and a near miss that does not.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 30s

tests:
  - name: a restart is no outage
    interval: 30s
    input_series:
      - { series: 'up{job="victim", instance="a"}', values: 1 0 0 1 0 0 0 }
      - { series: 'blackrange_ledger_up{instance="b"}', values: 1 1 0 1 1 0 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: VictimDown }
      - { eval_time: 1m, alertname: LedgerDown }
      - eval_time: 3m
        alertname: VictimDown
        exp_alerts:
          - exp_labels: { severity: critical, job: victim, instance: a }
            exp_annotations: { summary: a does not answer. }
      - eval_time: 3m
        alertname: LedgerDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: { summary: "b cannot reach Redis, and so answers no query." }

  - name: two replicas do not double the ledger's counts
    interval: 1m
    input_series:
      - series: blackrange_suspected_queries_total{instance="a", key="user", model="m"}
        values: 0+3x15
      - series: blackrange_suspected_queries_total{instance="b", key="user", model="m"}
        values: 0+3x15
      - series: blackrange_suspected_queries_total{instance="a", key="thief", model="m"}
        values: 0 0 0 0 0 500x10
    alert_rule_test:
      - eval_time: 6m
        alertname: SuspectedAttack
        exp_alerts:
          - exp_labels: { severity: warning, key: thief, model: m }
            exp_annotations: { summary: The key thief keeps sending near-duplicates to m. }
      - { eval_time: 12m, alertname: SuspectedAttack }

  - name: a tenth of the quota
    interval: 1m
    input_series:
      - { series: 'blackrange_quota{key="k"}', values: 1000 1000 }
      - { series: 'blackrange_quota_remaining{key="k"}', values: 100 50 }
    alert_rule_test:
      - { eval_time: 0m, alertname: QuotaNearlySpent }
      - eval_time: 1m
        alertname: QuotaNearlySpent
        exp_alerts:
          - exp_labels: { severity: warning, key: k }
            exp_annotations: { summary: The key k has 5% of its quota. }

  - name: a slow tenth fires, and a slow fiftieth does not
    interval: 1m
    input_series:
      - { series: 'blackrange_request_seconds_bucket{model="slow", le="5.0"}', values: 0+90x10 }
      - { series: 'blackrange_request_seconds_bucket{model="slow", le="10.0"}', values: 0+100x10 }
      - { series: 'blackrange_request_seconds_bucket{model="slow", le="+Inf"}', values: 0+100x10 }
      - { series: 'blackrange_request_seconds_bucket{model="fine", le="5.0"}', values: 0+98x10 }
      - { series: 'blackrange_request_seconds_bucket{model="fine", le="10.0"}', values: 0+100x10 }
      - { series: 'blackrange_request_seconds_bucket{model="fine", le="+Inf"}', values: 0+100x10 }
    alert_rule_test:
      - eval_time: 10m
        alertname: SlowAnswers
        exp_alerts:
          - exp_labels: { severity: warning, model: slow }
            exp_annotations: { summary: One request in twenty to slow takes over 5 seconds. }

  - name: only lasting faults of the server's own
    interval: 30s
    input_series:
      - { series: 'blackrange_refusals_total{key="k", reason="overloaded"}', values: 0+5x10 }
      - { series: 'blackrange_refusals_total{key="k", reason="model-unavailable"}', values: 0 0 9x8 }
      - { series: 'blackrange_refusals_total{key="k", reason="rate-limited"}', values: 0+500x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: RequestsFailing
        exp_alerts:
          - exp_labels: { severity: critical, reason: overloaded }
            exp_annotations: { summary: Requests keep being refused as overloaded. }

  - name: unknown keys add up over replicas
    interval: 1m
    input_series:
      - { series: 'blackrange_refusals_total{instance="a", reason="bad-key"}', values: 0+15x12 }
      - { series: 'blackrange_refusals_total{instance="b", reason="bad-key"}', values: 0x5 0+15x6 }
    alert_rule_test:
      - { eval_time: 5m, alertname: KeysBeingGuessed }
      - eval_time: 12m
        alertname: KeysBeingGuessed
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Over 100 requests in five minutes had an unknown key. }
