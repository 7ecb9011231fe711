# What the servers' and the workers' pods have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set SPLATKILN_* variables.
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: splatkiln
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: output, mountPath: /var/lib/splatkiln}
            - {name: credentials, mountPath: /credentials, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          livenessProbe:
            tcpSocket: {port: metrics}
            initialDelaySeconds: 30
      volumes:
        - {name: output, persistentVolumeClaim: {claimName: splatkiln-output}}
        - {name: tmp, emptyDir: {}}
