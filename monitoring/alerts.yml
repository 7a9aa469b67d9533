# Prometheus alert rules for botpace. Add this file to `rule_files`.
groups:
  - name: botpace
    rules:
      - alert: BotpaceLimitDrift
        expr: botpace_drifting_bots > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "The limit {{ $labels.limit }} no longer matches {{ $labels.platform }}"
          description: "`botpace status` names the bot, and /v1/learned shows what has been learned."

      - alert: BotpaceCallsWaiting
        expr: botpace_oldest_waiting_seconds > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A call has waited for over two minutes

      # A broadcast is meant to take long, so only queued calls count.
      - alert: BotpaceBacklogOld
        expr: botpace_outbox_oldest_seconds{kind="queue"} > 600
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A queued call has been due for over ten minutes

      - alert: BotpaceCallsFailing
        expr: >
          sum without (outcome) (rate(botpace_calls_total{outcome=~"failed|not_sent"}[10m]))
          / sum without (outcome) (rate(botpace_calls_total[10m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.platform }} fail"

      - alert: BotpaceCallsUnknown
        expr: >
          increase(botpace_calls_total{outcome="unknown"}[15m]) > 0
          or increase(botpace_recipients_total{state="unknown"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Calls have left and got no answer

      - alert: BotpaceCallsExpired
        expr: increase(botpace_recipients_total{state="expired"}[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Stored calls have expired unsent

      - alert: BotpaceJobPaused
        expr: botpace_jobs{state="paused"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A job has been paused for half an hour

      - alert: BotpaceStoreDown
        expr: botpace_store_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "botpace cannot use its store {{ $labels.store }}"
