# Real add-ons from their public repositories. Nothing here orders them around CRDs: the ServiceMonitors
# of cert-manager and traefik wait for that CRD, and monitoring's Certificates wait for cert-manager's.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: cert-manager}
spec:
  source:
    chart: {repo: "https://charts.jetstack.io", name: cert-manager, version: v1.21.1}
  values:
    crds: {enabled: true}
    prometheus:
      servicemonitor: {enabled: true}
---
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: traefik}
spec:
  source:
    chart: {repo: "https://traefik.github.io/charts", name: traefik, version: 41.3.0}
  values:
    metrics:
      prometheus:
        serviceMonitor: {enabled: true}
  provides: [ingresscontroller]
  requires:
    - {name: cert-manager, version: ">=1.14"}
    - {provides: loadbalancer, optional: true}
  # On a cluster with no load balancer, do not wait for an address:
  # health: [{kind: Service, name: traefik, skip: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: monitoring}
spec:
  source:
    chart:
      repo: https://prometheus-community.github.io/helm-charts
      name: kube-prometheus-stack
      version: 88.5.3
  values:
    prometheusOperator:
      admissionWebhooks:
        certManager: {enabled: true}
  requires:
    - name: cert-manager
  timeout: 10m
