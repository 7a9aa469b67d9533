# Run with `promtool test rules`. Each series is healthy for 20 minutes, and then is not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'botpace_drifting_bots{platform="telegram",limit="group"}', values: "0x20 1x60" }
      - { series: 'botpace_bots{platform="telegram",health="failing"}', values: "0x20 1x60" }
      - { series: 'botpace_bots{platform="notes",health="failing",job="guard"}', values: "1x80" }
      - { series: 'botpace_keys{job="guard"}', values: "5x80" }
      - { series: botpace_oldest_waiting_seconds, values: "3x20 200x60" }
      - { series: 'botpace_outbox_oldest_seconds{kind="queue"}', values: "0x20 900x60" }
      - { series: 'botpace_outbox_oldest_seconds{kind="send"}', values: "9000x80" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="ok"}', values: "0+100x80" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="failed"}', values: "0+10x20 300+100x60" }
      - { series: 'botpace_calls_total{platform="telegram",outcome="unknown"}', values: "0x20 1+1x60" }
      - { series: 'botpace_recipients_total{state="expired"}', values: "0x20 1+1x60" }
      - { series: 'botpace_queued_calls_total{state="failed"}', values: "0x20 1+1x60" }
      - { series: 'botpace_queued_calls_total{state="sent"}', values: "0+5x80" }
      - { series: 'botpace_jobs{state="paused"}', values: "0x20 1x60" }
      - { series: 'botpace_store_up{store="outbox"}', values: "1x20 0x60" }
      - { series: 'botpace_store_up{store="history"}', values: "1x20 0x60" }
      - { series: botpace_config_last_reload_successful, values: "1x20 0x60" }
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 19m
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: [{ labels: "{}", value: 12 }]
    alert_rule_test:
      - alertname: BotpaceLimitDrift
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, platform: telegram, limit: group }
            exp_annotations:
              summary: The limit group no longer matches telegram
              description: "`botpace status` names the bot, and /v1/learned shows what has been learned."

  # botpace is down from minute 30 to minute 50. Three calls expire meanwhile, as three had before.
  - interval: 1m
    input_series:
      - { series: 'up{job="bots",instance="a"}', values: "1x29 0x19 1x40" }
      - { series: 'up{job="other",instance="b"}', values: "0x90" }
      - { series: 'botpace_build_info{job="bots",instance="a"}', values: "1x29 stale _x19 1x40" }
      - series: 'botpace_start_time_seconds{job="bots",instance="a"}'
        values: "0x29 stale _x19 3000x40"
      - series: 'botpace_recipients_total{job="bots",instance="a",state="expired"}'
        values: "3x29 stale _x19 3x40"
      - series: 'botpace_queued_calls_total{job="bots",instance="a",state="expired"}'
        values: "3x29 stale _x19 3x40"
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 29m, exp_samples: [] }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{ labels: '{alertname="BotpaceDown",instance="a"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 52m
        exp_samples:
          - { labels: '{alertname="BotpaceCallsExpired"}', value: 1 }
          - { labels: '{alertname="BotpaceQueuedCallsLost"}', value: 1 }
      - { expr: count(ALERTS), eval_time: 70m, exp_samples: [] }
