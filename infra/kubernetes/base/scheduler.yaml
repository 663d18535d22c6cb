apiVersion: apps/v1
kind: Deployment
metadata:
  name: heddle-scheduler
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: heddle-scheduler }
  template:
    metadata:
      labels: { app.kubernetes.io/name: heddle-scheduler }
    spec:
      automountServiceAccountToken: false
      # A Service named "heddle" would otherwise add HEDDLE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: heddle-scheduler }
      containers:
        - name: scheduler
          image: heddle
          args: [scheduler, --http=7400, --http-host=0.0.0.0]
          envFrom:
            - secretRef: { name: heddle }
          env:
            - { name: HEDDLE_HTTP_CERT, value: /etc/heddle/https/tls.crt }
            - { name: HEDDLE_HTTP_KEY, value: /etc/heddle/https/tls.key }
          ports:
            - { name: http, containerPort: 7400 }
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: HTTPS }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: a throttled holder can lose its lease.
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /etc/heddle/tls, readOnly: true }
            - { name: https, mountPath: /etc/heddle/https, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tls
          secret: { secretName: heddle-tls, optional: true, defaultMode: 288 } # 0440
        # Apart from heddle-tls, which nodes mount too, and so tasks can read.
        - name: https
          secret: { secretName: heddle-https, defaultMode: 288 }
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: heddle
spec:
  selector: { app.kubernetes.io/name: heddle-scheduler }
  ports:
    - { name: http, port: 7400, targetPort: http, appProtocol: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: heddle-scheduler
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: heddle-scheduler }
