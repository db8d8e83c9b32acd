# A rollout replaces each daemon's pod, and the new one carries the counters on from the node's disk.
# Run with: promtool test rules rollout_test.yml
# The queries are the dashboard's, over an hour, and a Go test keeps them so.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  # The workload had 41 kills long ago. It has one more at 70m, and the pod is replaced at 74m.
  - name: with the node's name as the instance, a kill is counted once across a rollout
    interval: 1m
    input_series:
      - series: oomwhy_oom_events_total{instance="n1", workload="db", reason="limit_exceeded"}
        values: 41x69 42x3 stale _ 42x30
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="db", reason="limit_exceeded"}
        values: -9000x69 4190x3 stale _ 4190x30
      - series: oomwhy_node_oom_events_total{instance="n1", reason="limit_exceeded"}
        values: 41x69 42x3 stale _ 42x30
    promql_expr_test:
      - eval_time: 100m
        expr: &kills-by-workload >-
          topk(20, sum by (workload, reason) (max_over_time(oomwhy_oom_events_total{instance=~".*", namespace=~".*"}[1h]) - (oomwhy_oom_events_total{instance=~".*", namespace=~".*"} offset 1h or 0 * max_over_time(oomwhy_oom_events_total{instance=~".*", namespace=~".*"}[1h])) > 0 and changes(oomwhy_last_oom_timestamp_seconds{instance=~".*", namespace=~".*"}[1h]) + (time() - min_over_time(oomwhy_last_oom_timestamp_seconds{instance=~".*", namespace=~".*"}[1h]) < bool 3600) > 0))
        exp_samples: [{labels: '{workload="db", reason="limit_exceeded"}', value: 1}]
      - eval_time: 100m
        expr: >-
          round(sum(increase(oomwhy_node_oom_events_total{instance=~".*"}[1h])))
        exp_samples: [{labels: "{}", value: 1}]
    alert_rule_test:
      - eval_time: 77m
        alertname: OomwhyOOMKill
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, workload: db, reason: limit_exceeded}
            exp_annotations: {summary: "db was OOM-killed on n1: limit_exceeded.", runbook: "docs/alerts.md#oomwhyoomkill"}
      - {eval_time: 77m, alertname: OomwhyRepeatedOOMKills}

  - name: with the pod's address as the instance, the same rollout counts every old kill again
    interval: 1m
    input_series:
      - series: oomwhy_oom_events_total{instance="10.1.0.7:9733", workload="db", reason="limit_exceeded"}
        values: 41x69 42x3 stale
      - series: oomwhy_last_oom_timestamp_seconds{instance="10.1.0.7:9733", workload="db", reason="limit_exceeded"}
        values: -9000x69 4190x3 stale
      - series: oomwhy_oom_events_total{instance="10.1.0.8:9733", workload="db", reason="limit_exceeded"}
        values: _x76 42x30
      - series: oomwhy_last_oom_timestamp_seconds{instance="10.1.0.8:9733", workload="db", reason="limit_exceeded"}
        values: _x76 4190x30
    promql_expr_test:
      - eval_time: 100m
        expr: *kills-by-workload
        exp_samples: [{labels: '{workload="db", reason="limit_exceeded"}', value: 43}]

  - name: a replacement that never answers is down, and one that is slow to start or whose node has left is not
    interval: 1m
    input_series:
      - {series: 'up{job="memory", instance="broken"}', values: 1x3 stale 0x20}
      - {series: 'oomwhy_build_info{job="memory", instance="broken", version="1"}', values: 1x3 stale}
      - {series: 'up{job="memory", instance="slow"}', values: 1x3 stale 0x3 1x16}
      - {series: 'oomwhy_build_info{job="memory", instance="slow", version="1"}', values: 1x3 stale}
      - {series: 'oomwhy_build_info{job="memory", instance="slow", version="2"}', values: _x9 1x16}
      - {series: 'up{job="memory", instance="left"}', values: 1x3 stale}
      - {series: 'oomwhy_build_info{job="memory", instance="left", version="1"}', values: 1x3 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: OomwhyDown}
      - eval_time: 10m
        alertname: OomwhyDown
        exp_alerts:
          - exp_labels: {severity: warning, job: memory, instance: broken}
            exp_annotations: {summary: oomwhy on broken cannot be scraped., runbook: "docs/alerts.md#oomwhydown"}

  - name: under the PodMonitor's job, a replacement is one alert, and so is a new node's pod that has never answered
    interval: 1m
    input_series:
      - {series: 'up{job="oomwhy", instance="old"}', values: 1x3 stale 0x20}
      - {series: 'oomwhy_build_info{job="oomwhy", instance="old", version="1"}', values: 1x3 stale}
      - {series: 'up{job="oomwhy", instance="new"}', values: _x5 0x20}
      - {series: 'up{job="node-exporter", instance="new"}', values: _x5 0x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: OomwhyDown
        exp_alerts:
          - exp_labels: {severity: warning, job: oomwhy, instance: old}
            exp_annotations: {summary: oomwhy on old cannot be scraped., runbook: "docs/alerts.md#oomwhydown"}
          - exp_labels: {severity: warning, job: oomwhy, instance: new}
            exp_annotations: {summary: oomwhy on new cannot be scraped., runbook: "docs/alerts.md#oomwhydown"}
