apiVersion: eks.services.k8s.aws/v1alpha1
kind: Addon
metadata:
  name: network
  namespace: platform
  uid: 0b1c
  finalizers: [finalizers.eks.services.k8s.aws/Addon]
  labels: {tier: base}
  annotations:
    services.k8s.aws/deletion-policy: retain
    services.k8s.aws/adoption-policy: adopt-or-create
    services.k8s.aws/region: eu-west-1
    kubectl.kubernetes.io/last-applied-configuration: "{}"
spec:
  name: vpc-cni
  addonVersion: v1.19.2-eksbuild.1
  clusterName: Prod_EU
  resolveConflicts: PRESERVE
  clientRequestToken: first-install
  serviceAccountRoleARN: arn:aws:iam::111122223333:role/cni
  configurationValues: '{"env": {"WARM_IP_TARGET": "5"}}'
  tags: {team: platform, cost: 010}
status:
  status: ACTIVE
---
apiVersion: eks.services.k8s.aws/v1alpha1
kind: Addon
metadata: {name: telemetry, namespace: platform}
spec:
  name: adot
  clusterName: Prod_EU
  configurationValues: |
    collector: {replicas: 2}
  podIdentityAssociations:
    - {serviceAccount: ingest, roleARN: "arn:aws:iam::111122223333:role/ingest"}
    - {serviceAccount: logs, roleRef: {from: {name: logs}}}
