# Alert rules for oomwhy. docs/alerts.md has a runbook for each.
# Test them with: promtool test rules alerts_test.yml
groups:
  - name: oomwhy-kills
    rules:
      # A workload's counter is born at 1, so increase() misses its first kill.
      # The kill's own time does not, and a daemon restart leaves it unchanged.
      - alert: OomwhyOOMKill
        expr: time() - last_over_time(oomwhy_last_oom_timestamp_seconds[10m]) < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} was OOM-killed on {{ $labels.instance }}: {{ $labels.reason }}."
          runbook: docs/alerts.md#oomwhyoomkill

      # The first half counts the scrapes that showed a new kill, the series'
      # first included. The second catches many kills between two scrapes.
      - alert: OomwhyRepeatedOOMKills
        expr: |
          sum without (reason) (
              changes(oomwhy_last_oom_timestamp_seconds[30m])
            + (time() - min_over_time(oomwhy_last_oom_timestamp_seconds[30m]) < bool 1800)
          ) >= 3
          or
          sum without (reason) (increase(oomwhy_oom_events_total[30m])) >= 3
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.workload }} was OOM-killed three or more times in 30 minutes on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhyrepeatedoomkills

      # It fires beside OomwhyOOMKill, so that a route can send each cause to those who can fix it.
      - alert: OomwhyOOMCause
        expr: increase(oomwhy_node_oom_causes_total{cause!="unknown"}[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: "An OOM kill on {{ $labels.instance }} was diagnosed as {{ $labels.cause }}."
          runbook: docs/alerts.md#oomwhyoomcause

      - alert: OomwhyUserspaceKill
        expr: increase(oomwhy_node_userspace_kills_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A userspace memory killer killed a workload on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhyuserspacekill

      # A workload's series appears with its first error, so increase() alone would miss that one. The node's exists at 0.
      - alert: OomwhyOOMError
        expr: |
          (increase(oomwhy_oom_errors_total[10m]) > 0 or (oomwhy_oom_errors_total unless oomwhy_oom_errors_total offset 10m))
          and on (instance, limit) increase(oomwhy_node_oom_errors_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} ran out of memory on {{ $labels.instance }}, with no kill: {{ $labels.limit }}."
          runbook: docs/alerts.md#oomwhyoomerror

      - alert: OomwhyEviction
        expr: increase(oomwhy_node_evictions_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The kubelet evicted a pod from {{ $labels.instance }} for memory."
          runbook: docs/alerts.md#oomwhyeviction

  - name: oomwhy-growth
    rules:
      # The series exists only during growth, so the window keeps a pause from resolving the alert.
      - alert: OomwhyMemoryRunningOut
        expr: min_over_time(oomwhy_memory_seconds_to_limit[5m]) < 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} will run out of memory within 10 minutes on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhymemoryrunningout

  - name: oomwhy-pressure
    rules:
      - alert: OomwhyNodeThrashing
        expr: oomwhy_node_pressure_state{state="thrashing"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The whole node {{ $labels.instance }} is thrashing."
          runbook: docs/alerts.md#oomwhynodethrashing

      - alert: OomwhyThrashing
        expr: oomwhy_pressure_state{state="thrashing"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is thrashing on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhythrashing

      - alert: OomwhyThrottled
        expr: oomwhy_pressure_state{state="throttled"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }} is held at memory.high on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhythrottled

      - alert: OomwhyStuck
        expr: oomwhy_pressure_state{state="stuck"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.workload }} is out of memory on {{ $labels.instance }} and nothing can be killed."
          runbook: docs/alerts.md#oomwhystuck

  - name: oomwhy-collector
    rules:
      # The join finds oomwhy's targets whatever their job is called. The second half adds those that have never answered.
      - alert: OomwhyDown
        expr: |
          up == 0 and on (job, instance) last_over_time(oomwhy_build_info[1d])
          or
          up{job="oomwhy"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "oomwhy on {{ $labels.instance }} cannot be scraped."
          runbook: docs/alerts.md#oomwhydown

      - alert: OomwhySourceBlind
        expr: oomwhy_source_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "oomwhy on {{ $labels.instance }} is blind to {{ $labels.signal }}."
          runbook: docs/alerts.md#oomwhysourceblind

      - alert: OomwhySourceFallback
        expr: oomwhy_source_up{signal="oom_kill", source="fallback"} == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "oomwhy on {{ $labels.instance }} is watching for kills without eBPF."
          runbook: docs/alerts.md#oomwhysourcefallback

      # The second half reports what was lost in an outage longer than the window.
      - alert: OomwhyEventsLost
        expr: |
          increase(oomwhy_lost_events_total[15m]) > 0
          or
          oomwhy_lost_events_total - last_over_time(oomwhy_lost_events_total[1d] offset 15m) > 0
        labels:
          severity: warning
        annotations:
          summary: "oomwhy on {{ $labels.instance }} lost events: {{ $labels.cause }}."
          runbook: docs/alerts.md#oomwhyeventslost

      # The wait leaves time for a token to rotate.
      - alert: OomwhyOutputBlocked
        expr: oomwhy_output_blocked == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "oomwhy on {{ $labels.instance }} cannot send to {{ $labels.output }} until its token, URL or rights are mended."
          runbook: docs/alerts.md#oomwhyoutputblocked

      # A working output empties its backlog in seconds. A blocked one has the alert above.
      - alert: OomwhyOutputBehind
        expr: oomwhy_output_backlog_events > 0 unless oomwhy_output_blocked == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "oomwhy on {{ $labels.instance }} has had events waiting for {{ $labels.output }} for 15 minutes."
          runbook: docs/alerts.md#oomwhyoutputbehind

      # An event that is refused for what it holds leaves no backlog.
      - alert: OomwhyOutputRefused
        expr: increase(oomwhy_dropped_total{place=~"webhook|otlp"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.place }} receiver refused events from oomwhy on {{ $labels.instance }}."
          runbook: docs/alerts.md#oomwhyoutputrefused
