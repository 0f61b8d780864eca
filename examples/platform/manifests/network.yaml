apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: network-agent
spec:
  selector:
    matchLabels: {app: network-agent}
  template:
    metadata:
      labels: {app: network-agent}
      annotations: {sandbox.fitout.dev/ready-after: 1s, sandbox.fitout.dev/cni: "true"}
    spec:
      hostNetwork: true
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
