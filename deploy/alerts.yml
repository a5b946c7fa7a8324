# What is read from the ledger is the same on every replica, and so takes a maximum, not a sum.
groups:
  - name: blackrange
    rules:
      - alert: VictimDown
        expr: up{job="victim"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: LedgerDown
        expr: blackrange_ledger_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, and so answers no query."

      # People do send one picture a few times.
      - alert: SuspectedAttack
        expr: max by (key, model) (increase(blackrange_suspected_queries_total[5m])) > 20
        labels: { severity: warning }
        annotations:
          summary: "The key {{ $labels.key }} keeps sending near-duplicates to {{ $labels.model }}."

      - alert: QuotaNearlySpent
        expr: min by (key) (blackrange_quota_remaining / blackrange_quota) < 0.1
        labels: { severity: warning }
        annotations:
          summary: "The key {{ $labels.key }} has {{ $value | humanizePercentage }} of its quota."

      - alert: SlowAnswers
        expr: >
          histogram_quantile(0.95, sum by (le, model) (rate(blackrange_request_seconds_bucket[5m])))
          > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One request in twenty to {{ $labels.model }} takes over 5 seconds."

      - alert: RequestsFailing
        expr: >
          sum by (reason) (rate(blackrange_refusals_total{reason=~"overloaded|model-unavailable"}[2m]))
          > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Requests keep being refused as {{ $labels.reason }}."

      - alert: KeysBeingGuessed
        expr: sum(increase(blackrange_refusals_total{reason="bad-key"}[5m])) > 100
        labels: { severity: warning }
        annotations:
          summary: "Over 100 requests in five minutes had an unknown key."
