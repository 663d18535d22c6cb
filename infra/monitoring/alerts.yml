# Alert rules for Prometheus. They expect one scrape job for each cluster, with every replica as a target.
groups:
  - name: heddle
    rules:
      - alert: HeddleNoReplica
        expr: absent(heddle_replica_info)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica can be scraped. See that Redis is up and that "heddle scheduler --http" runs.

      - alert: HeddlePartitionUnheld
        expr: max by (job, partition) (heddle_partition_has_holder) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica holds partition {{ $labels.partition }}, so nothing is scheduled. Read the replicas' logs.

      - alert: HeddlePartitionSilent
        expr: max by (job, partition) (heddle_partition_answering) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The holder of partition {{ $labels.partition }} does not answer. Run "heddle dump".

      # The count moves with the lock from one replica's series to another's, where increase() would not see it rise.
      - alert: HeddleTakeoversFrequent
        expr: >-
          max by (job, partition) (heddle_takeovers_total)
          - min by (job, partition) (min_over_time(heddle_takeovers_total[15m])) > 4
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} keeps changing hands. Look for restarts and for a slow Redis.

      - alert: HeddleInboxLagging
        expr: max by (job, partition) (heddle_inbox_lag_seconds) > 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The holder of partition {{ $labels.partition }} is behind. Give it more CPU, or add a partition.

      - alert: HeddleCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, partition, le) (rate(heddle_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits of partition {{ $labels.partition }} are slow. Look at Redis's CPU and disk.

      - alert: HeddleTasksFailing
        expr: >-
          sum by (job, partition) (rate(heddle_tasks_ended_total{outcome="failed"}[5m]))
          / sum by (job, partition) (rate(heddle_tasks_ended_total[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a quarter of the tasks in partition {{ $labels.partition }} fail. Run "heddle list tasks --state failed".

      - alert: HeddleTasksStuck
        expr: >-
          sum by (job, partition) (heddle_tasks{state="ready"}) > 0
          and sum by (job, partition) (heddle_tasks{state="running"}) == 0
          unless sum by (job, partition) (rate(heddle_tasks_ended_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Tasks are ready in partition {{ $labels.partition }}, and none runs. Run "heddle explain" on one.
