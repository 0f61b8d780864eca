# Plain manifests, from one file.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: network}
spec:
  source:
    manifests: {path: manifests/network.yaml}
  version: 1.4.0
  namespaceMetadata:
    labels: {pod-security.kubernetes.io/enforce: privileged}
  provides: [cni]
  requires:
    - cluster: {version: ">=1.30"}
---
# A kustomization. It brings the default StorageClass.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: storage}
spec:
  source:
    kustomize: {path: storage}
  requires:
    - provides: cni
---
# A chart folder. It has a Scrape, so it waits for that CRD from monitoring, and for no more of it.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: certificates}
spec:
  source:
    chart: {path: charts/certificates}
  requires:
    - name: network
