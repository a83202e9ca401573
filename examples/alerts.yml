# Prometheus alert rules for libpool. pool-admin(7) describes the metrics.
groups:
  - name: libpool
    rules:
      - alert: PoolBorrowsFailing
        expr: >
          increase(libpool_connections_timeout_total[5m])
          + increase(libpool_connections_rejected_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Borrowers of pool {{ $labels.pool }} are getting no connection.
          description: "`poolctl connections` shows who holds them, and `poolctl events` what went wrong."

      - alert: PoolExhausted
        expr: libpool_connections_pending > 0 and libpool_connections_active >= libpool_connections_max
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Every connection of pool {{ $labels.pool }} is on loan, and borrowers are waiting.
          description: Look for long loans in `poolctl connections` before you `poolctl resize`.

      - alert: PoolCannotConnect
        expr: >
          increase(libpool_connections_connect_failures_total[2m]) > 0
          and increase(libpool_connections_created_total[2m]) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.pool }} cannot open connections.
          description: The cause is last_error in `poolctl metrics`.

      - alert: PoolSlowToLend
        expr: histogram_quantile(0.99, rate(libpool_connections_acquire_seconds_bucket[5m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: One borrow in 100 from pool {{ $labels.pool }} waits for over 250 ms.

      - alert: PoolLeftSuspended
        expr: libpool_suspended == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.pool }} has been suspended for five minutes.
          description: "`poolctl events` shows who suspended it, and `poolctl resume` ends it."

      - alert: PoolLeaking
        expr: increase(libpool_connections_leaks_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A loan from pool {{ $labels.pool }} outlasted leak_detection_threshold.
          description: "`poolctl events` names the borrower's file and line."
