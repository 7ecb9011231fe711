apiVersion: apps/v1
kind: Deployment
metadata: {name: splatkiln-server}
spec:
  replicas: 2
  selector:
    matchLabels: {app: splatkiln-server}
  template:
    metadata:
      labels: {app: splatkiln-server}
      annotations: {prometheus.io/port: "7421"}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: splatkiln-server}
      containers:
        - name: splatkiln
          image: splatkiln-server
          env:
            - name: SPLATKILN_STORE
              valueFrom:
                secretKeyRef: {name: splatkiln-store, key: url}
            - {name: SPLATKILN_TOKENS, value: /credentials/tokens}
            - {name: SPLATKILN_TLS_SERVER_CERT, value: /credentials/tls.crt}
            - {name: SPLATKILN_TLS_SERVER_KEY, value: /credentials/tls.key}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
          # Kubernetes' own gRPC probe cannot speak TLS.
          readinessProbe:
            exec:
              command: [sh, -c, "curl -fs http://127.0.0.1:7421/metrics | grep -x 'splatkiln_store_up 1'"]
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
      volumes:
        - {name: credentials, secret: {secretName: splatkiln-server}}
---
apiVersion: v1
kind: Service
metadata: {name: splatkiln}
spec:
  selector: {app: splatkiln-server}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: splatkiln-server}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: splatkiln-server}
