apiVersion: apps/v1
kind: Deployment
metadata:
  name: issuer
spec:
  selector:
    matchLabels: {app: issuer}
  template:
    metadata:
      labels: {app: issuer}
      annotations: {sandbox.fitout.dev/ready-after: 1s}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
