# Prometheus rules, for a scrape job named meerkatctl.
groups:
  - name: meerkatctl
    rules:
      - alert: MeerkatSchedulesFailing
        expr: max(meerkat_schedules{state="failing"}) > 0
        for: 10m
        annotations:
          summary: "{{ $value }} schedules are failing. See: meerkatctl schedule list --state failing"
      - alert: MeerkatRunsFailing
        # A single date that fails is finished rather than failing, so only its runs show it.
        expr: sum by (route) (increase(meerkat_runs_total{outcome=~"failed|lost|dropped"}[15m])) > 5
        annotations:
          summary: "Runs on {{ $labels.route }} go wrong. See: meerkatctl runs --state failed,lost,dropped --since 15m"
      - alert: MeerkatTurnsOverdue
        expr: max(meerkat_overdue_turns) > 0
        for: 5m
        annotations:
          summary: "Turns are owed and not leaving. See: meerkatctl schedule list --sort next, then meerkatctl why"
      - alert: MeerkatDatabaseDown
        expr: min(meerkat_database_up) == 0
        for: 1m
        annotations:
          summary: A node cannot use its database, so it makes no calls.
      - alert: MeerkatDown
        expr: absent(up{job="meerkatctl"} == 1)
        for: 2m
        annotations:
          summary: No node answers.
