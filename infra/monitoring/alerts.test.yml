# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: the only replica goes
    interval: 1m
    input_series:
      - series: heddle_replica_info{job="heddle", instance="a"}
        values: 1+0x4 stale
    alert_rule_test:
      - { alertname: HeddleNoReplica, eval_time: 4m, exp_alerts: [] }
      - alertname: HeddleNoReplica
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica can be scraped. See that Redis is up and that "heddle scheduler --http" runs.

  - name: a short gap is a takeover, and a long one is not
    interval: 1m
    input_series:
      - series: heddle_partition_has_holder{job="heddle", instance="a", partition="bad"}
        values: 1 0 1 0+0x5
      - series: heddle_partition_has_holder{job="heddle", instance="a", partition="good"}
        values: 1+0x8
    alert_rule_test:
      - { alertname: HeddlePartitionUnheld, eval_time: 1m, exp_alerts: [] }
      - alertname: HeddlePartitionUnheld
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: heddle, partition: bad }
            exp_annotations:
              summary: No replica holds partition bad, so nothing is scheduled. Read the replicas' logs.

  - name: a holder goes on loading
    interval: 1m
    input_series:
      - series: heddle_partition_answering{job="heddle", instance="a", partition="bad"}
        values: 0+0x5
      - series: heddle_partition_answering{job="heddle", instance="a", partition="good"}
        values: 0 1+0x4
    alert_rule_test:
      - { alertname: HeddlePartitionSilent, eval_time: 1m, exp_alerts: [] }
      - alertname: HeddlePartitionSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: heddle, partition: bad }
            exp_annotations:
              summary: The holder of partition bad does not answer. Run "heddle dump".

  - name: the lock goes back and forth between two replicas
    interval: 1m
    input_series:
      - series: heddle_takeovers_total{job="heddle", instance="a", partition="bad"}
        values: 10 stale 12 stale 14 stale
      - series: heddle_takeovers_total{job="heddle", instance="b", partition="bad"}
        values: _ 11 stale 13 stale 15
      - series: heddle_takeovers_total{job="heddle", instance="a", partition="good"}
        values: 99+0x5
    alert_rule_test:
      - { alertname: HeddleTakeoversFrequent, eval_time: 4m, exp_alerts: [] }
      - alertname: HeddleTakeoversFrequent
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: heddle, partition: bad }
            exp_annotations:
              summary: Partition bad keeps changing hands. Look for restarts and for a slow Redis.

  - name: the lag lasts
    interval: 1m
    input_series:
      - series: heddle_inbox_lag_seconds{job="heddle", instance="a", partition="bad"}
        values: 3+0x8
      - series: heddle_inbox_lag_seconds{job="heddle", instance="a", partition="good"}
        values: 3 3 0+0x6
    alert_rule_test:
      - { alertname: HeddleInboxLagging, eval_time: 4m, exp_alerts: [] }
      - alertname: HeddleInboxLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: heddle, partition: bad }
            exp_annotations:
              summary: The holder of partition bad is behind. Give it more CPU, or add a partition.

  - name: one commit in ten takes over half a second
    interval: 1m
    input_series:
      - series: heddle_commit_seconds_bucket{job="heddle", instance="a", partition="bad", le="0.5"}
        values: 0+90x15
      - series: heddle_commit_seconds_bucket{job="heddle", instance="a", partition="bad", le="1"}
        values: 0+100x15
      - series: heddle_commit_seconds_bucket{job="heddle", instance="a", partition="bad", le="+Inf"}
        values: 0+100x15
      - series: heddle_commit_seconds_bucket{job="heddle", instance="a", partition="good", le="0.5"}
        values: 0+100x15
      - series: heddle_commit_seconds_bucket{job="heddle", instance="a", partition="good", le="+Inf"}
        values: 0+100x15
    alert_rule_test:
      - { alertname: HeddleCommitsSlow, eval_time: 9m, exp_alerts: [] }
      - alertname: HeddleCommitsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: heddle, partition: bad }
            exp_annotations:
              summary: Commits of partition bad are slow. Look at Redis's CPU and disk.

  - name: half of the tasks fail
    interval: 1m
    input_series:
      - series: heddle_tasks_ended_total{job="heddle", instance="a", partition="bad", outcome="failed"}
        values: 0+10x15
      - series: heddle_tasks_ended_total{job="heddle", instance="a", partition="bad", outcome="finished"}
        values: 0+10x15
      - series: heddle_tasks_ended_total{job="heddle", instance="a", partition="good", outcome="failed"}
        values: 0+1x15
      - series: heddle_tasks_ended_total{job="heddle", instance="a", partition="good", outcome="finished"}
        values: 0+10x15
    alert_rule_test:
      - { alertname: HeddleTasksFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: HeddleTasksFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: heddle, partition: bad }
            exp_annotations:
              summary: Over a quarter of the tasks in partition bad fail. Run "heddle list tasks --state failed".

  - name: tasks are ready and none runs
    interval: 1m
    input_series:
      - series: heddle_tasks{job="heddle", instance="a", partition="bad", state="ready"}
        values: 5+0x15
      - series: heddle_tasks{job="heddle", instance="a", partition="bad", state="running"}
        values: 0+0x15
      - series: heddle_tasks_ended_total{job="heddle", instance="a", partition="bad", outcome="finished"}
        values: 7+0x15
      - series: heddle_tasks{job="heddle", instance="a", partition="good", state="ready"}
        values: 5+0x15
      - series: heddle_tasks{job="heddle", instance="a", partition="good", state="running"}
        values: 1+0x15
    alert_rule_test:
      - { alertname: HeddleTasksStuck, eval_time: 9m, exp_alerts: [] }
      - alertname: HeddleTasksStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: heddle, partition: bad }
            exp_annotations:
              summary: Tasks are ready in partition bad, and none runs. Run "heddle explain" on one.
