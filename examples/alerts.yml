# Prometheus rules, for a scrape job named meerkatctl.
groups:
  - name: meerkatctl
    rules:
      - alert: MeerkatSchedulesFailing
        expr: max by (route) (meerkat_failing_schedules) > 0
        for: 10m
        annotations:
          summary: "{{ $value }} schedules on {{ $labels.route }} are failing. See: meerkatctl schedule list --state failing"
      - alert: MeerkatRunsFailing
        # A series that is under 15 minutes old counts whole, since its first runs may have come before its first scrape.
        expr: |
          sum by (route) (
            (meerkat_runs_total{outcome=~"failed|lost|dropped"} unless last_over_time(meerkat_runs_total[1d] offset 15m))
            or increase(meerkat_runs_total{outcome=~"failed|lost|dropped"}[15m])
          ) > 5
        annotations:
          summary: "Runs on {{ $labels.route }} go wrong. See: meerkatctl runs --state failed,lost,dropped --since 15m"
      - alert: MeerkatSchedulesSetAside
        expr: max(meerkat_faulty_schedules) > 0
        annotations:
          summary: "Schedules are set aside, and make no calls. See: meerkatctl status"
      - alert: MeerkatNodeLost
        expr: max(meerkat_firing_nodes) < max(quantile_over_time(0.75, meerkat_firing_nodes[1h]))
        for: 5m
        annotations:
          summary: "Fewer nodes are firing than in the last hour. See: meerkatctl status"
      - alert: MeerkatTurnsOverdue
        expr: max(meerkat_overdue_turns) > 0
        for: 5m
        annotations:
          summary: "Turns are owed and not leaving. See: meerkatctl schedule list --sort next, then meerkatctl why"
      - alert: MeerkatBacklogHeld
        expr: max by (route) (meerkat_oldest_owed_seconds) > 3600 and max by (route) (meerkat_route_held) == 1
        annotations:
          summary: "Turns on {{ $labels.route }} have been owed for over an hour, and it is held. See: meerkatctl status"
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
