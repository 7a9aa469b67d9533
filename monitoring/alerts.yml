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

      # Only a guard has `botpace_keys`, and there a caller with a wrong token is no emergency.
      - alert: BotpaceBotFailing
        expr: botpace_bots{health="failing"} > 0 unless on (job, instance) botpace_keys
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A bot's messages to {{ $labels.platform }} are not getting through"
          description: "`botpace status` names the bot and the cause."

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

      # Calls that expire while botpace is down are counted before the first scrape, where `increase`
      # cannot see them. So in the first 15 minutes any count is news.
      - alert: BotpaceCallsExpired
        expr: >
          increase(botpace_recipients_total{state="expired"}[15m]) > 0
          or (botpace_recipients_total{state="expired"} > 0
            and on (job, instance) time() - botpace_start_time_seconds < 900)
        labels:
          severity: critical
        annotations:
          summary: Stored calls have expired unsent

      - alert: BotpaceQueuedCallsLost
        expr: >
          increase(botpace_queued_calls_total{state!="sent"}[15m]) > 0
          or (botpace_queued_calls_total{state!="sent"} > 0
            and on (job, instance) time() - botpace_start_time_seconds < 900)
        labels:
          severity: critical
        annotations:
          summary: "Queued calls have ended as {{ $labels.state }}"
          description: "`botpace status` names the queue, and `botpace jobs show` the calls."

      - alert: BotpaceJobPaused
        expr: botpace_jobs{state="paused"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A job has been paused for half an hour

      - alert: BotpaceStoreDown
        expr: botpace_store_up{store!="history"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "botpace cannot use its store {{ $labels.store }}"

      - alert: BotpaceHistoryDown
        expr: botpace_store_up{store="history"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: botpace cannot write its history

      - alert: BotpaceConfigRejected
        expr: botpace_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: botpace rejected its new config, and would not start with it
          description: "`botpace status` shows the mistake. The old config is still in force."

      # A target counts as botpace if it has given botpace's metrics in the last week.
      - alert: BotpaceDown
        expr: up == 0 and on (job, instance) last_over_time(botpace_build_info[7d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "botpace at {{ $labels.instance }} is down"
