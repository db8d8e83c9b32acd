# Run with: promtool test rules alerts_test.yml
# Samples are a minute apart, and time() is 0 at the first.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the first kill of a container that no scrape saw alive
    interval: 1m
    input_series:
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="shop/api-0/app", reason="limit_exceeded"}
        values: _x5 270x30
      - series: oomwhy_oom_events_total{instance="n1", workload="shop/api-0/app", reason="limit_exceeded"}
        values: _x5 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyOOMKill}
      - eval_time: 5m
        alertname: OomwhyOOMKill
        exp_alerts: &limit-kill
          - exp_labels: {severity: warning, instance: n1, workload: shop/api-0/app, reason: limit_exceeded}
            exp_annotations:
              summary: "shop/api-0/app was OOM-killed on n1: limit_exceeded."
              runbook: docs/alerts.md#oomwhyoomkill
      - {eval_time: 14m, alertname: OomwhyOOMKill, exp_alerts: *limit-kill}
      - {eval_time: 15m, alertname: OomwhyOOMKill}
      - {eval_time: 6m, alertname: OomwhyRepeatedOOMKills}

  - name: a cause fires for ten minutes, and an unknown or an old one does not
    interval: 1m
    input_series:
      - series: oomwhy_node_oom_causes_total{instance="n1", cause="huge_pages"}
        values: 0x4 1x30
      - series: oomwhy_node_oom_causes_total{instance="n1", cause="unknown"}
        values: 0x4 1x30
      - series: oomwhy_node_oom_causes_total{instance="n1", cause="heap"}
        values: 7x35
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyOOMCause}
      - eval_time: 5m
        alertname: OomwhyOOMCause
        exp_alerts:
          - exp_labels: {severity: info, instance: n1, cause: huge_pages}
            exp_annotations:
              summary: "An OOM kill on n1 was diagnosed as huge_pages."
              runbook: docs/alerts.md#oomwhyoomcause
      - {eval_time: 16m, alertname: OomwhyOOMCause}

  - name: each reason is an alert of its own, and a restart does not resolve it
    interval: 1m
    input_series:
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="shop/api-0/app", reason="limit_exceeded"}
        values: _ 30 30 stale _ 30x20
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="shop/api-0/app", reason="node_exhausted"}
        values: _x20 1190x5
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyOOMKill, exp_alerts: *limit-kill}
      - eval_time: 20m
        alertname: OomwhyOOMKill
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, workload: shop/api-0/app, reason: node_exhausted}
            exp_annotations:
              summary: "shop/api-0/app was OOM-killed on n1: node_exhausted."
              runbook: docs/alerts.md#oomwhyoomkill

  - name: old counters fire nothing when first scraped, or after a short or a long restart
    interval: 1m
    input_series:
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="db", reason="limit_exceeded"}
        values: -3000x9 stale _ -3000x9 stale _x40 -3000x20
      - series: oomwhy_oom_events_total{instance="n1", workload="db", reason="limit_exceeded"}
        values: 7x9 stale _ 7x9 stale _x40 7x20
      - series: oomwhy_node_userspace_kills_total{instance="n1"}
        values: 2x9 stale _ 2x9 stale _x40 2x20
      - series: oomwhy_lost_events_total{instance="n1", cause="ring_full"}
        values: 4x9 stale _ 4x9 stale _x40 4x20
    promql_expr_test:
      - {eval_time: 80m, expr: "count_over_time(ALERTS[2h])", exp_samples: []}

  - name: a crash loop counts its first kill, whatever the reasons
    interval: 1m
    input_series:
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="db", reason="limit_exceeded"}
        values: _ 50 110x60
      - series: oomwhy_oom_events_total{instance="n1", workload="db", reason="limit_exceeded"}
        values: _ 1 2x60
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="db", reason="node_exhausted"}
        values: _x10 590x52
      - series: oomwhy_oom_events_total{instance="n1", workload="db", reason="node_exhausted"}
        values: _x10 1x52
    alert_rule_test:
      - {eval_time: 2m, alertname: OomwhyRepeatedOOMKills}
      - {eval_time: 9m, alertname: OomwhyRepeatedOOMKills}
      - eval_time: 10m
        alertname: OomwhyRepeatedOOMKills
        exp_alerts: &repeated
          - exp_labels: {severity: critical, instance: n1, workload: db}
            exp_annotations:
              summary: db was OOM-killed three or more times in 30 minutes on n1.
              runbook: docs/alerts.md#oomwhyrepeatedoomkills
      - {eval_time: 32m, alertname: OomwhyRepeatedOOMKills}

  - name: many kills between two scrapes
    interval: 1m
    input_series:
      - series: oomwhy_last_oom_timestamp_seconds{instance="n1", workload="db", reason="limit_exceeded"}
        values: -3000x9 590x5
      - series: oomwhy_oom_events_total{instance="n1", workload="db", reason="limit_exceeded"}
        values: 1x9 6x5
    alert_rule_test:
      - {eval_time: 9m, alertname: OomwhyRepeatedOOMKills}
      - {eval_time: 10m, alertname: OomwhyRepeatedOOMKills, exp_alerts: *repeated}

  - name: a userspace kill
    interval: 1m
    input_series:
      - {series: 'oomwhy_node_userspace_kills_total{instance="n1"}', values: 0x4 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyUserspaceKill}
      - eval_time: 5m
        alertname: OomwhyUserspaceKill
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: A userspace memory killer killed a workload on n1.
              runbook: docs/alerts.md#oomwhyuserspacekill
      - {eval_time: 16m, alertname: OomwhyUserspaceKill}

  - name: a first and a later OOM error fire, and a restored count does not
    interval: 1m
    input_series:
      - {series: 'oomwhy_node_oom_errors_total{instance="n1", limit="java_heap"}', values: 0x4 1x19 2x20}
      - {series: 'oomwhy_oom_errors_total{instance="n1", workload="api", limit="java_heap"}', values: _x5 1x19 2x20}
      - {series: 'oomwhy_node_oom_errors_total{instance="restarted", limit="java_heap"}', values: _x3 3x40}
      - {series: 'oomwhy_oom_errors_total{instance="restarted", workload="api", limit="java_heap"}', values: _x3 3x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyOOMError}
      - eval_time: 5m
        alertname: OomwhyOOMError
        exp_alerts: &error
          - exp_labels: {severity: warning, instance: n1, workload: api, limit: java_heap}
            exp_annotations:
              summary: "api ran out of memory on n1, with no kill: java_heap."
              runbook: docs/alerts.md#oomwhyoomerror
      - {eval_time: 5m, alertname: OomwhyOOMKill}
      - {eval_time: 16m, alertname: OomwhyOOMError}
      - {eval_time: 25m, alertname: OomwhyOOMError, exp_alerts: *error}

  - name: an eviction fires, and a restart with the restored count does not
    interval: 1m
    input_series:
      - {series: 'oomwhy_node_evictions_total{instance="n1"}', values: 0x4 1x20}
      - {series: 'oomwhy_node_evictions_total{instance="restarted"}', values: 3 3 stale _ 3x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyEviction}
      - eval_time: 5m
        alertname: OomwhyEviction
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: The kubelet evicted a pod from n1 for memory.
              runbook: docs/alerts.md#oomwhyeviction
      - {eval_time: 5m, alertname: OomwhyOOMKill}
      - {eval_time: 16m, alertname: OomwhyEviction}

  - name: a limit that is minutes off fires through a pause, and one that is hours off does not
    interval: 1m
    input_series:
      - {series: 'oomwhy_memory_seconds_to_limit{instance="n1", workload="leak"}', values: 700 640 580 stale}
      - {series: 'oomwhy_memory_seconds_to_limit{instance="n1", workload="slow"}', values: 9000-60x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: OomwhyMemoryRunningOut}
      - eval_time: 5m
        alertname: OomwhyMemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, workload: leak}
            exp_annotations:
              summary: leak will run out of memory within 10 minutes on n1.
              runbook: docs/alerts.md#oomwhymemoryrunningout
      - {eval_time: 8m, alertname: OomwhyMemoryRunningOut}

  - name: a node that goes on thrashing fires, and one that recovers does not
    interval: 1m
    input_series:
      - {series: 'oomwhy_node_pressure_state{instance="n1", state="thrashing"}', values: 0 1 1 1 0}
      - {series: 'oomwhy_node_pressure_state{instance="n2", state="thrashing"}', values: 0 1 1 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: OomwhyNodeThrashing}
      - eval_time: 3m
        alertname: OomwhyNodeThrashing
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, state: thrashing}
            exp_annotations: {summary: The whole node n1 is thrashing., runbook: "docs/alerts.md#oomwhynodethrashing"}
      - {eval_time: 4m, alertname: OomwhyNodeThrashing}

  - name: pressure that lasts fires, and a short episode does not
    interval: 1m
    input_series:
      - {series: 'oomwhy_pressure_state{instance="n1", workload="a", state="thrashing"}', values: 1x7 stale}
      - {series: 'oomwhy_pressure_state{instance="n1", workload="b", state="throttled"}', values: 1x7 stale}
      - {series: 'oomwhy_pressure_state{instance="n1", workload="c", state="stuck"}', values: 1x7 stale}
      - {series: 'oomwhy_pressure_state{instance="n1", workload="brief", state="thrashing"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyThrashing}
      - eval_time: 5m
        alertname: OomwhyThrashing
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, workload: a, state: thrashing}
            exp_annotations: {summary: a is thrashing on n1., runbook: "docs/alerts.md#oomwhythrashing"}
      - {eval_time: 4m, alertname: OomwhyThrottled}
      - eval_time: 5m
        alertname: OomwhyThrottled
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, workload: b, state: throttled}
            exp_annotations: {summary: b is held at memory.high on n1., runbook: "docs/alerts.md#oomwhythrottled"}
      - {eval_time: 0m, alertname: OomwhyStuck}
      - eval_time: 1m
        alertname: OomwhyStuck
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, workload: c, state: stuck}
            exp_annotations:
              summary: c is out of memory on n1 and nothing can be killed.
              runbook: docs/alerts.md#oomwhystuck
    promql_expr_test:
      - {eval_time: 8m, expr: ALERTS, exp_samples: []}

  - name: a daemon that is down, beside a target that is not oomwhy
    interval: 1m
    input_series:
      - {series: 'up{job="memory", instance="n1"}', values: 1 1 0x10}
      - {series: 'oomwhy_build_info{job="memory", instance="n1", version="1"}', values: 1 1 stale}
      - {series: 'up{job="web", instance="n1"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 6m, alertname: OomwhyDown}
      - eval_time: 7m
        alertname: OomwhyDown
        exp_alerts:
          - exp_labels: {severity: warning, job: memory, instance: n1}
            exp_annotations: {summary: oomwhy on n1 cannot be scraped., runbook: "docs/alerts.md#oomwhydown"}

  - name: a blind source and a fallen-back one; absent signals are neither
    interval: 1m
    input_series:
      - {series: 'oomwhy_source_up{instance="well", signal="oom_kill", source="ebpf"}', values: 1x20}
      - {series: 'oomwhy_source_up{instance="well", signal="pressure", source="fallback"}', values: 1x20}
      - {series: 'oomwhy_source_up{instance="old", signal="oom_kill", source="fallback"}', values: 1x20}
      - {series: 'oomwhy_source_up{instance="blind", signal="oom_kill", source="fallback"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhySourceBlind}
      - eval_time: 15m
        alertname: OomwhySourceBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: blind, signal: oom_kill, source: fallback}
            exp_annotations: {summary: oomwhy on blind is blind to oom_kill., runbook: "docs/alerts.md#oomwhysourceblind"}
      - {eval_time: 14m, alertname: OomwhySourceFallback}
      - eval_time: 15m
        alertname: OomwhySourceFallback
        exp_alerts:
          - exp_labels: {severity: info, instance: old, signal: oom_kill, source: fallback}
            exp_annotations:
              summary: oomwhy on old is watching for kills without eBPF.
              runbook: docs/alerts.md#oomwhysourcefallback

  - name: lost events, while running and over a long outage
    interval: 1m
    input_series:
      - {series: 'oomwhy_lost_events_total{instance="n1", cause="ring_full"}', values: 0x4 3x5 stale _x49 3x20}
      - {series: 'oomwhy_lost_events_total{instance="n1", cause="daemon_down"}', values: 0x10 stale _x49 2x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyEventsLost}
      - eval_time: 5m
        alertname: OomwhyEventsLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, cause: ring_full}
            exp_annotations: {summary: "oomwhy on n1 lost events: ring_full.", runbook: "docs/alerts.md#oomwhyeventslost"}
      - eval_time: 62m
        alertname: OomwhyEventsLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, cause: daemon_down}
            exp_annotations: {summary: "oomwhy on n1 lost events: daemon_down.", runbook: "docs/alerts.md#oomwhyeventslost"}
      - {eval_time: 78m, alertname: OomwhyEventsLost}

  - name: a backlog that stays, beside a short outage and a busy output that keeps catching up
    interval: 1m
    input_series:
      - {series: 'oomwhy_output_backlog_events{instance="n1", output="webhook"}', values: 0 1x19 0x5}
      - {series: 'oomwhy_output_backlog_events{instance="n1", output="otlp"}', values: 0 900x13 0x11}
      - {series: 'oomwhy_output_backlog_events{instance="n1", output="stdout"}', values: 3x7 0 5x7 0 2x7}
    alert_rule_test:
      - {eval_time: 15m, alertname: OomwhyOutputBehind}
      - eval_time: 16m
        alertname: OomwhyOutputBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, output: webhook}
            exp_annotations:
              summary: oomwhy on n1 has had events waiting for webhook for 15 minutes.
              runbook: docs/alerts.md#oomwhyoutputbehind
      - {eval_time: 21m, alertname: OomwhyOutputBehind}

  - name: a wrong token until it is mended, beside a token that rotates and a receiver that is down
    interval: 1m
    input_series:
      - {series: 'oomwhy_output_blocked{instance="n1", output="otlp"}', values: 0 1x19 0x5}
      - {series: 'oomwhy_output_backlog_events{instance="n1", output="otlp"}', values: 0 3x19 0x5}
      - {series: 'oomwhy_output_blocked{instance="n1", output="kubernetes_events"}', values: 0 1x3 0x21}
      - {series: 'oomwhy_output_blocked{instance="n1", output="webhook"}', values: 0x26}
      - {series: 'oomwhy_output_backlog_events{instance="n1", output="webhook"}', values: 0 3x25}
    alert_rule_test:
      - {eval_time: 5m, alertname: OomwhyOutputBlocked}
      - eval_time: 6m
        alertname: OomwhyOutputBlocked
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, output: otlp}
            exp_annotations:
              summary: oomwhy on n1 cannot send to otlp until its token, URL or rights are mended.
              runbook: docs/alerts.md#oomwhyoutputblocked
      - eval_time: 18m
        alertname: OomwhyOutputBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, output: webhook}
            exp_annotations:
              summary: oomwhy on n1 has had events waiting for webhook for 15 minutes.
              runbook: docs/alerts.md#oomwhyoutputbehind
      - {eval_time: 21m, alertname: OomwhyOutputBlocked}

  - name: a receiver that refuses an event, beside an old refusal and drops that lose nothing
    interval: 1m
    input_series:
      - {series: 'oomwhy_dropped_total{instance="n1", place="webhook"}', values: 0x4 1x20}
      - {series: 'oomwhy_dropped_total{instance="n1", place="otlp"}', values: 7x25}
      - {series: 'oomwhy_dropped_total{instance="n1", place="stdout"}', values: 0+1x25}
    alert_rule_test:
      - {eval_time: 4m, alertname: OomwhyOutputRefused}
      - eval_time: 5m
        alertname: OomwhyOutputRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, place: webhook}
            exp_annotations: {summary: The webhook receiver refused events from oomwhy on n1., runbook: "docs/alerts.md#oomwhyoutputrefused"}
      - {eval_time: 21m, alertname: OomwhyOutputRefused}
