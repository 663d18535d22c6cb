apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: heddle
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: heddle-scheduler }
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      scheme: https
      tlsConfig:
        serverName: heddle.heddle.svc
        ca:
          secret: { name: heddle-https, key: tls.crt }
      authorization:
        type: Bearer
        credentials: { name: heddle-metrics, key: token }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: heddle-node
spec:
  scaleTargetRef:
    name: heddle-node
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 15
  cooldownPeriod: 300
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # "max", since more than one replica may report it.
        query: max(heddle_demand_wanted{namespace="heddle",partition="default",resource="cpu"})
        # The CPUs of one node.
        threshold: "4"
        # A scrape that fails must not look like an idle cluster.
        ignoreNullValues: "false"
