apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: traefik
  labels: {tier: edge}
spec:
  source:
    chart: {repo: "https://example.com/charts", name: traefik, version: 41.3.0}
    caBundle: |
      -----BEGIN CERTIFICATE-----
  name: ingress
  namespace: edge
  namespaceMetadata:
    labels: {istio-injection: enabled}
    annotations: {example.com/owner: The platform team}
  version: 3.1.0
  enabled: true
  valuesFiles: [values.yaml]
  values: {replicas: 2, ports: [{name: web}]}
  provides: [ingresscontroller]
  providesAPIs: [traefik.io/v1/Route]
  requires:
    - {name: cert-manager, version: ">=1.14"}
    - {provides: loadbalancer, optional: true}
    - matchLabels: {tier: base}
      matchExpressions:
        - {key: zone, operator: In, values: [a]}
        - {key: beta, operator: DoesNotExist}
    - cluster: {version: ">=1.30", api: apps/v1, defaultStorageClass: true}
  health:
    - {kind: Service, name: traefik, skip: true}
    - {kind: Route, ready: status.ready}
  timeout: 10m
  onFailure: Rollback
  resolveConflicts: {onCreate: Overwrite, onUpdate: Preserve}
  ignoreFields:
    - {kind: Deployment, name: traefik, paths: [.spec.replicas]}
  onImmutableChange: Replace
  adopt: true
  configRef: edge
  serviceAccountRoleARN: arn:aws:iam::111122223333:role/traefik
  tags: {team: platform}
  clusters:
    selector: {matchLabels: {env: prod}}
    overrides:
      - {selector: {}, version: latest, enabled: false, valuesFiles: [a.yaml], values: {a: 1}, patches: [{path: b.yaml}]}
  valuesFrom:
    - {kind: Secret, name: db, namespace: data, key: password, targetPath: "users[0].password", optional: true}
  patches:
    - {path: patch.yaml}
    - patch: [{op: remove, path: /spec/replicas}]
      target: {group: apps, version: v1, kind: Deployment, name: web-.*, namespace: edge, labelSelector: a=b, annotationSelector: c}
