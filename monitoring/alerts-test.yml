# Run with `promtool test rules`. Each series is healthy for 20 minutes, and then is not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'botpace_drifting_bots{platform="telegram",limit="group"}', values: "0x20 1x60" }
      - { series: botpace_oldest_waiting_seconds, values: "3x20 200x60" }
      - { series: 'botpace_outbox_oldest_seconds{kind="queue"}', values: "0x20 900x60" }
      - { series: 'botpace_outbox_oldest_seconds{kind="send"}', values: "9000x80" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="ok"}', values: "0+100x80" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="failed"}', values: "0+10x20 300+100x60" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="unknown"}', values: "0x20 1+1x60" }
      - { series: 'botpace_recipients_total{state="expired"}', values: "0x20 1+1x60" }
      - { series: 'botpace_jobs{state="paused"}', values: "0x20 1x60" }
      - { series: 'botpace_store_up{store="outbox"}', values: "1x20 0x60" }
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 19m
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: [{ labels: "{}", value: 8 }]
    alert_rule_test:
      - alertname: BotpaceLimitDrift
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, platform: telegram, limit: group }
            exp_annotations:
              summary: The limit group no longer matches telegram
              description: "`botpace status` names the bot, and /v1/learned shows what has been learned."
