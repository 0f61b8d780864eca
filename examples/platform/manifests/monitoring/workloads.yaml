apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: metrics
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: collector
spec:
  selector:
    matchLabels: {app: collector}
  template:
    metadata:
      labels: {app: collector}
      annotations: {sandbox.fitout.dev/ready-after: 1500ms}
    spec:
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: metrics}
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: alerter
  annotations:
    config.kubernetes.io/depends-on: apps/namespaces/monitoring/Deployment/collector
spec:
  selector:
    matchLabels: {app: alerter}
  template:
    metadata:
      labels: {app: alerter}
      annotations: {sandbox.fitout.dev/ready-after: 500ms}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
