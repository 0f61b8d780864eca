---
apiVersion: kubeaddons.mesosphere.io/v1beta2
kind: ClusterAddon
metadata:
  name: certs
  namespace: elsewhere
  labels:
    kubeaddons.mesosphere.io/name: certs
    kubeaddons.mesosphere.io/certs: v1
  annotations:
    catalog.kubeaddons.mesosphere.io/addon-revision: v1.4.0-2
    sidecar.istio.io/inject: "false"
    helm.kubeaddons.mesosphere.io/upgrade-strategy: '[{"upgradeFrom": "<1.0.0", "strategy": "delete"}]'
spec:
  namespace: certs
  kubernetes: {minSupportedVersion: v1.16.0}
  chartReference: {chart: app, repo: "https://charts.example.com", version: v1.0.0}
---
apiVersion: kubeaddons.mesosphere.io/v1beta1
kind: ClusterAddon
metadata:
  name: gateway
  labels:
    kubeaddons.mesosphere.io/name: gateway
    kubeaddons.mesosphere.io/provides: ingresscontroller
spec:
  cloudProvider: []
  requires:
    - matchLabels:
        kubeaddons.mesosphere.io/name: certs
        kubeaddons.mesosphere.io/certs: v1
  chartReference: {chart: app, repo: "https://charts.example.com", version: 1.0.0}
---
apiVersion: kubeaddons.mesosphere.io/v1beta2
kind: Addon
metadata:
  name: search
  namespace: kubeaddons
  labels:
    kubeaddons.mesosphere.io/name: search
    kubeaddons.mesosphere.io/hack-requires-defaultstorageclass: "true"
spec:
  requires:
    - matchLabels: {kubeaddons.mesosphere.io/provides: ingresscontroller}
  cloudProvider:
    - name: aws
      enabled: true
      values: |
        disk: {class: gp3}
    - {name: docker, enabled: false}
  chartReference:
    chart: app
    repo: https://charts.example.com
    version: 1.0.0
    valuesRemap:
      'annotations.example\.com/auth-url': ingress.auth.auth-url
      disk.size: storage.size
    values: |
      ---
      disk: {size: 10Gi}
      zones: [a, b]
      text: '{{ template "search.name" . }} ${cluster.name} $${vars.x} ${HOME}'
---
apiVersion: kubeaddons.mesosphere.io/v1beta1
kind: Addon
metadata: {name: login, namespace: kubeaddons}
spec:
  requires:
    - matchLabels: {kubeaddons.mesosphere.io/name: search}
  cloudProvider: [{name: aws, enabled: true}]
  chartReference: {chart: app, repo: "https://charts.example.com", version: 1.0.0}
---
apiVersion: kubeaddons.mesosphere.io/v1beta1
kind: Addon
metadata:
  name: settings
  namespace: kubeaddons
  labels: {kubaddons.mesosphere.io/name: settings}
spec:
  chartReference: {chart: app, repo: "https://charts.example.com", version: 1.0.0, values: "---\n# none\n"}
