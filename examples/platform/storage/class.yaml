apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: example
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
    # A later wave: the class appears once its provisioner is healthy.
    argocd.argoproj.io/sync-wave: "1"
provisioner: storage.example.com/local
