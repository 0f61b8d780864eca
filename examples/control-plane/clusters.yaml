# The control plane of `shoot` runs as pods on `seed`, in the namespace klusterlet-shoot.
apiVersion: fitout.dev/v1alpha1
kind: Cluster
metadata:
  name: shoot
  annotations:
    addon.open-cluster-management.io/enable-hosted-mode-addons: "true"
    import.open-cluster-management.io/klusterlet-deploy-mode: Hosted
    import.open-cluster-management.io/hosting-cluster-name: seed
spec:
  context: shoot
  # How the pods reach its API server.
  server: https://kube-apiserver
---
apiVersion: fitout.dev/v1alpha1
kind: Cluster
metadata: {name: seed}
spec: {context: seed}
