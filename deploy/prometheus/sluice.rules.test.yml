# For `promtool test rules`. Each alert must fire for the instance "bad" and no other, and not too soon.
rule_files: [sluice.rules.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="bad", job="sluice"}', values: 0x10}
      - {series: 'up{instance="good", job="sluice"}', values: 1 0 0 1x7}
      - {series: 'up{instance="other", job="node"}', values: 0x10}
    alert_rule_test:
      - {alertname: SluiceDown, eval_time: 4m}
      - alertname: SluiceDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, job: sluice, severity: critical}
            exp_annotations:
              summary: Sluice gives no metrics. It is down, it hangs, or its token has changed.

  - interval: 1m
    input_series:
      - {series: 'sluice_engines_unable_to_save{instance="bad"}', values: 1x5}
      - {series: 'sluice_engines_unable_to_save{instance="good"}', values: 1 0x4}
    alert_rule_test:
      - {alertname: SluiceCannotSave, eval_time: 1m}
      - alertname: SluiceCannotSave
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: An engine cannot save and starts nothing new. Look for a full disk or quota.

  - interval: 1m
    input_series:
      - {series: 'sluice_commit_seconds_bucket{instance="bad", le="1"}', values: 0+5x60}
      - {series: 'sluice_commit_seconds_bucket{instance="bad", le="2.5"}', values: 0+10x60}
      - {series: 'sluice_commit_seconds_bucket{instance="bad", le="+Inf"}', values: 0+10x60}
      - {series: 'sluice_commit_seconds_bucket{instance="good", le="1"}', values: 0+10x60}
      - {series: 'sluice_commit_seconds_bucket{instance="good", le="2.5"}', values: 0+10x60}
      - {series: 'sluice_commit_seconds_bucket{instance="good", le="+Inf"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: SluiceCommitsSlow, eval_time: 10m}
      - alertname: SluiceCommitsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: One save in ten takes over a second. Look at the disks of the state and the homes.

  - interval: 1m
    input_series:
      - {series: 'sluice_batch_command_errors_total{instance="bad", operation="list"}', values: 0+2x60}
      - {series: 'sluice_batch_command_seconds_count{instance="bad", operation="list"}', values: 0+2x60}
      - {series: 'sluice_batch_command_errors_total{instance="good", operation="list"}', values: 0+1x60}
      - {series: 'sluice_batch_command_seconds_count{instance="good", operation="list"}', values: 0+10x60}
      - {series: 'sluice_batch_command_errors_total{instance="idle", operation="list"}', values: 5x60}
      - {series: 'sluice_batch_command_seconds_count{instance="idle", operation="list"}', values: 5x60}
    alert_rule_test:
      - {alertname: SluiceBatchCommandsFailing, eval_time: 10m}
      - alertname: SluiceBatchCommandsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, operation: list, severity: warning}
            exp_annotations:
              summary: Most list operations on the batch system fail.

  - interval: 1m
    input_series:
      - {series: 'sluice_batch_command_seconds_bucket{instance="bad", operation="submit", le="10"}', values: 0+5x60}
      - {series: 'sluice_batch_command_seconds_bucket{instance="bad", operation="submit", le="30"}', values: 0+10x60}
      - {series: 'sluice_batch_command_seconds_bucket{instance="bad", operation="submit", le="+Inf"}', values: 0+10x60}
      - {series: 'sluice_batch_command_seconds_bucket{instance="good", operation="submit", le="10"}', values: 0+10x60}
      - {series: 'sluice_batch_command_seconds_bucket{instance="good", operation="submit", le="30"}', values: 0+10x60}
      - {series: 'sluice_batch_command_seconds_bucket{instance="good", operation="submit", le="+Inf"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: SluiceBatchCommandsSlow, eval_time: 10m}
      - alertname: SluiceBatchCommandsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, operation: submit, severity: warning}
            exp_annotations:
              summary: One submit operation in ten on the batch system takes over 10 seconds.

  - interval: 1m
    input_series:
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="bad", route="packed", le="2.5"}', values: 0+5x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="bad", route="packed", le="10"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="bad", route="packed", le="+Inf"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="packed", le="2.5"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="packed", le="10"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="packed", le="+Inf"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="direct", le="2.5"}', values: 0+5x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="direct", le="10"}', values: 0+10x60}
      - {series: 'sluice_dispatch_latency_seconds_bucket{instance="good", route="direct", le="+Inf"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: SluiceDispatchSlow, eval_time: 10m}
      - alertname: SluiceDispatchSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, route: packed, severity: warning}
            exp_annotations:
              summary: One packed job in ten takes over 2.5 seconds to start. Look at the disks and the nodes' clocks.

  - interval: 1m
    input_series:
      - {series: 'sluice_attempts_total{instance="bad", outcome="lost"}', values: 0+1x60}
      - {series: 'sluice_attempts_total{instance="bad", outcome="node_failure"}', values: 0+1x60}
      - {series: 'sluice_attempts_total{instance="good", outcome="lost"}', values: 500x60}
      - {series: 'sluice_attempts_total{instance="good", outcome="exit_code"}', values: 0+100x60}
    alert_rule_test:
      - {alertname: SluiceAttemptsLost, eval_time: 5m}
      - alertname: SluiceAttemptsLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Over 20 attempts in an hour were lost, or ended with their node or pilot.

  - interval: 1m
    input_series:
      - {series: 'sluice_runs{instance="bad", state="stalled"}', values: 1x60}
      - {series: 'sluice_runs{instance="good", state="stalled"}', values: 0x60}
      - {series: 'sluice_runs{instance="drained", state="stalled"}', values: 4x60}
      - {series: 'sluice_drained{instance="drained"}', values: 1x60}
    alert_rule_test:
      - {alertname: SluiceRunsStalled, eval_time: 25m}
      - alertname: SluiceRunsStalled
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: bad, state: stalled, severity: warning}
            exp_annotations:
              summary: A run cannot go on until somebody acts. Its owner's `sluice why` says what.

  - interval: 1m
    input_series:
      - {series: 'sluice_pilot_used_core_seconds_total{instance="bad"}', values: 0+600x60}
      - {series: 'sluice_pilot_allocated_core_seconds_total{instance="bad"}', values: 0+3840x60}
      - {series: 'sluice_pilot_used_core_seconds_total{instance="good"}', values: 0+3500x60}
      - {series: 'sluice_pilot_allocated_core_seconds_total{instance="good"}', values: 0+3840x60}
      - {series: 'sluice_pilot_used_core_seconds_total{instance="small"}', values: 0+60x60}
      - {series: 'sluice_pilot_allocated_core_seconds_total{instance="small"}', values: 0+480x60}
    alert_rule_test:
      - {alertname: SluicePilotsIdle, eval_time: 25m}
      - alertname: SluicePilotsIdle
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Pilots hold over 16 cores and use less than half of them.

  - interval: 1m
    input_series:
      - {series: 'sluice_engines{instance="bad", state="missing"}', values: 1x10}
      - {series: 'sluice_engines{instance="good", state="missing"}', values: 0 1 1 0x7}
    alert_rule_test:
      - {alertname: SluiceEnginesMissing, eval_time: 4m}
      - alertname: SluiceEnginesMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, state: missing, severity: critical}
            exp_annotations:
              summary: An engine that should be running is not. Look at `journalctl -u 'sluice-engine@*'`.

  - interval: 1m
    input_series:
      - {series: 'sluice_engines{instance="bad", state="silent"}', values: 1x15}
      - {series: 'sluice_engines{instance="good", state="silent"}', values: 0 1 1 0x12}
    alert_rule_test:
      - {alertname: SluiceEnginesSilent, eval_time: 9m}
      - alertname: SluiceEnginesSilent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: bad, state: silent, severity: warning}
            exp_annotations:
              summary: An engine gives no metrics and is left out of the totals. The service's log has its uid.

  - interval: 1m
    input_series:
      - {series: 'sluice_drained{instance="bad"}', values: 1x800}
      - {series: 'sluice_drained{instance="good"}', values: 1x240 0x560}
    alert_rule_test:
      - {alertname: SluiceLeftDrained, eval_time: 11h}
      - alertname: SluiceLeftDrained
        eval_time: 13h
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The service has been drained for 12 hours, so no job starts.
