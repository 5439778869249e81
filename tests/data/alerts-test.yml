# For `promtool test rules`, beside a copy of examples/alerts.yml.
rule_files: [alerts.yml]
tests:
  - name: a burst after a start, before and after the first scrape
    interval: 1m
    input_series:
      - { series: 'meerkat_runs_total{route="before", outcome="failed"}', values: "_x20 200x40" }
      - { series: 'meerkat_runs_total{route="after", outcome="failed"}', values: "0x20 200x40" }
      - { series: 'meerkat_runs_total{route="sound", outcome="done"}', values: "_x20 0+100x40" }
    alert_rule_test:
      - eval_time: 23m
        alertname: MeerkatRunsFailing
        exp_alerts:
          - exp_labels: { route: before }
            exp_annotations: { summary: "Runs on before go wrong. See: meerkatctl runs --state failed,lost,dropped --since 15m" }
          - exp_labels: { route: after }
            exp_annotations: { summary: "Runs on after go wrong. See: meerkatctl runs --state failed,lost,dropped --since 15m" }
      - { eval_time: 40m, alertname: MeerkatRunsFailing }
  - name: trouble that begins in the thirtieth minute
    interval: 1m
    input_series:
      - { series: 'meerkat_failing_schedules{route="svc"}', values: "0x29 200x20" }
      - { series: meerkat_faulty_schedules, values: "0x29 1x20" }
      - { series: meerkat_firing_nodes, values: "3x29 2x20" }
      - { series: meerkat_overdue_turns, values: "0x29 9x20" }
      - { series: 'meerkat_oldest_owed_seconds{route="svc"}', values: "1800+60x50" }
      - { series: 'meerkat_route_held{route="svc"}', values: "1x50" }
      - { series: 'meerkat_oldest_owed_seconds{route="paused"}', values: "9000x50" }
      - { series: 'meerkat_route_held{route="paused"}', values: "0x50" }
      - { series: meerkat_database_up, values: "1x29 0x20" }
      - { series: 'up{job="meerkatctl"}', values: "1x29 0x20" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 29m }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - { labels: '{alertname="MeerkatSchedulesFailing"}', value: 1 }
          - { labels: '{alertname="MeerkatSchedulesSetAside"}', value: 1 }
          - { labels: '{alertname="MeerkatNodeLost"}', value: 1 }
          - { labels: '{alertname="MeerkatTurnsOverdue"}', value: 1 }
          - { labels: '{alertname="MeerkatBacklogHeld"}', value: 1 }
          - { labels: '{alertname="MeerkatDatabaseDown"}', value: 1 }
          - { labels: '{alertname="MeerkatDown"}', value: 1 }
