apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: guard}
spec:
  source: {chart: {path: guard}}
  clusters: {}
---
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: shop}
spec:
  source:
    manifests:
      inline: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data: {currency: EUR}
  requires: [{name: guard}]
  clusters: {}
