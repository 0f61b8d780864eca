# Inline manifests. Its controller would register AddressPool once it runs.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: loadbalancer}
spec:
  source:
    manifests:
      inline: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: speaker}
        spec:
          selector: {matchLabels: {app: speaker}}
          template:
            metadata:
              labels: {app: speaker}
              annotations: {sandbox.fitout.dev/ready-after: 1s}
            spec:
              containers:
                - {name: speaker, image: "busybox:1.37", command: [sleep, infinity]}
  provides: [loadbalancer]
  providesAPIs: [lb.example.com/v1/AddressPool]
  requires:
    - provides: cni
---
# A chart with a values file, a version range and an optional requirement.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: ingress}
spec:
  source:
    chart: {path: charts/service}
  valuesFiles: [ingress-values.yaml]
  values: {replicas: 2}
  provides: [ingresscontroller]
  requires:
    - {name: certificates, version: ">=1.2 <2"}
    - {provides: loadbalancer, optional: true}
---
# A packaged chart: charts/service, as `helm package` writes it.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: login}
spec:
  source:
    chart: {path: charts/service-0.3.0.tgz}
  values: {password: true}
  requires:
    - provides: ingresscontroller
