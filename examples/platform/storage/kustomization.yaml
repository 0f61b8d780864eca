apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [provisioner.yaml, class.yaml]
configMapGenerator:
  - name: provisioner
    literals: [root=/var/lib/volumes]
