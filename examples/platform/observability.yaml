# A folder of manifests. Its volume claim needs a default StorageClass, whoever brings one.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: monitoring
  labels: {signal: metrics}
spec:
  source:
    manifests: {path: manifests/monitoring}
  requires:
    - cluster: {defaultStorageClass: true}
---
# Requirements by label, and on an API of the live cluster.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: dashboard}
spec:
  source:
    chart: {path: charts/service}
  namespace: monitoring
  requires:
    - matchLabels: {signal: metrics}
    - name: login
    - cluster: {api: metrics.example.com/v1/Scrape}
