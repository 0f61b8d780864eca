apiVersion: apps/v1
kind: Deployment
metadata:
  name: provisioner
spec:
  selector:
    matchLabels: {app: provisioner}
  template:
    metadata:
      labels: {app: provisioner}
      annotations: {sandbox.fitout.dev/ready-after: 1s}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
