apiVersion: apps/v1
kind: Deployment
metadata:
  name: heddle-node
spec:
  # No "replicas": applying this again must not undo what KEDA or "kubectl scale" has set.
  selector:
    matchLabels: { app.kubernetes.io/name: heddle-node }
  template:
    metadata:
      labels: { app.kubernetes.io/name: heddle-node }
    spec:
      # Longer than HEDDLE_DRAIN_TIMEOUT, so that the node itself hands back what has not ended.
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      # A Service named "heddle" would otherwise add HEDDLE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: node
          image: heddle
          args:
            - node
            - --cpus=$(POD_CPUS)
            - --memory=$(POD_MEMORY)
            - --listen=0.0.0.0:7420
            - --advertise=$(POD_IP)
            - --dir=/var/lib/heddle
            - --ready-file=/tmp/ready
          envFrom:
            - secretRef: { name: heddle }
          env:
            - { name: HEDDLE_DRAIN_TIMEOUT, value: 5m }
            - { name: HEDDLE_CACHE_SIZE, value: 16Gi }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: POD_CPUS
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
            - name: POD_MEMORY
              valueFrom: { resourceFieldRef: { resource: requests.memory } }
          ports:
            - { name: peers, containerPort: 7420 }
          readinessProbe:
            exec: { command: [test, -f, /tmp/ready] }
            periodSeconds: 5
            timeoutSeconds: 5
          # No liveness probe: a node joins anew by itself, and exits if it cannot go on.
          # Tasks are offered the requests. The rest of the limit is for the node and its executors' code.
          resources:
            requests: { cpu: "4", memory: 8Gi, ephemeral-storage: 24Gi }
            limits: { memory: 10Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /etc/heddle/tls, readOnly: true }
            - { name: cache, mountPath: /var/lib/heddle }
      volumes:
        - name: tls
          secret: { secretName: heddle-tls, optional: true, defaultMode: 288 } # 0440
        - name: cache
          emptyDir: {}
