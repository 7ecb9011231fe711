# Uploads, checkpoints and results. Every server and worker mounts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: splatkiln-output}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
