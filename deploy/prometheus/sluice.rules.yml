groups:
  - name: sluice
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Sluice gives no metrics. It is down, it hangs, or its token has changed.

      - alert: SluiceCannotSave
        expr: sluice_engines_unable_to_save > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An engine cannot save and starts nothing new. Look for a full disk or quota.

      - alert: SluiceCommitsSlow
        expr: histogram_quantile(0.9, rate(sluice_commit_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One save in ten takes over a second. Look at the disks of the state and the homes.

      - alert: SluiceBatchCommandsFailing
        expr: rate(sluice_batch_command_errors_total[10m]) / rate(sluice_batch_command_seconds_count[10m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most {{ $labels.operation }} operations on the batch system fail.

      - alert: SluiceBatchCommandsSlow
        expr: histogram_quantile(0.9, rate(sluice_batch_command_seconds_bucket[10m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One {{ $labels.operation }} operation in ten on the batch system takes over 10 seconds.

      - alert: SluiceDispatchSlow
        expr: histogram_quantile(0.9, rate(sluice_dispatch_latency_seconds_bucket{route!="direct"}[10m])) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One {{ $labels.route }} job in ten takes over 2.5 seconds to start. Look at the disks and the nodes' clocks.

      - alert: SluiceAttemptsLost
        expr: sum without (outcome) (increase(sluice_attempts_total{outcome=~"lost|node_failure"}[1h])) > 20
        labels: {severity: warning}
        annotations:
          summary: Over 20 attempts in an hour were lost, or ended with their node or pilot.

      - alert: SluiceRunsStalled
        expr: sluice_runs{state="stalled"} > 0 unless ignoring (state) sluice_drained == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A run cannot go on until somebody acts. Its owner's `sluice why` says what.

      - alert: SluicePilotsIdle
        expr: >-
          rate(sluice_pilot_used_core_seconds_total[30m]) / rate(sluice_pilot_allocated_core_seconds_total[30m]) < 0.5
          and rate(sluice_pilot_allocated_core_seconds_total[30m]) > 16
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pilots hold over 16 cores and use less than half of them.

  # Only the system service has these metrics.
  - name: sluice-service
    rules:
      - alert: SluiceEnginesMissing
        expr: sluice_engines{state="missing"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An engine that should be running is not. Look at `journalctl -u 'sluice-engine@*'`.

      - alert: SluiceEnginesSilent
        expr: sluice_engines{state="silent"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An engine gives no metrics and is left out of the totals. The service's log has its uid.

      - alert: SluiceLeftDrained
        expr: sluice_drained == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: The service has been drained for 12 hours, so no job starts.
