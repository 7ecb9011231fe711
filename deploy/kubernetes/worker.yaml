apiVersion: apps/v1
kind: Deployment
metadata: {name: splatkiln-worker}
spec:
  selector:
    matchLabels: {app: splatkiln-worker}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # There may be no spare GPU to surge onto.
  template:
    metadata:
      labels: {app: splatkiln-worker}
      annotations: {prometheus.io/port: "7430"}
    spec:
      terminationGracePeriodSeconds: 120 # Time to save a checkpoint.
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: splatkiln
          image: splatkiln-worker
          env:
            - {name: SPLATKILN_SERVER, value: "splatkiln:7420"}
            - {name: SPLATKILN_TOKEN_FILE, value: /credentials/token}
            - {name: SPLATKILN_TLS_CA, value: /credentials/ca.crt}
          ports:
            - {name: metrics, containerPort: 7430}
          readinessProbe:
            exec:
              command: [sh, -c, "curl -fs http://127.0.0.1:7430/metrics | grep -x 'splatkiln_worker_connected 1'"]
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
      volumes:
        - {name: credentials, secret: {secretName: splatkiln-worker}}
---
# Without the metric, which prometheus-adapter.yaml defines, the number of workers stays as it is.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: splatkiln-worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: splatkiln-worker}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: splatkiln_unfinished_jobs}
        target: {type: AverageValue, averageValue: "6"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
