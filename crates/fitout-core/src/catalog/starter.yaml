# The catalog that comes with Fitout. A version is that of the chart, and the source is the one that
# the project's own instructions name. `clusterVersion` is the range that the project says it supports,
# or else its chart's `kubeVersion`; an entry has none where the project states neither.
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: argo-cd-10.1.1}
spec:
  name: argo-cd
  version: 10.1.1
  description: Keeps applications in step with Git repositories
  namespace: argocd
  owner: Argo
  publisher: argoproj
  source:
    chart: {repo: "https://argoproj.github.io/argo-helm", name: argo-cd, version: 10.1.1}
  compatibilities: [{clusterVersion: ">=1.25", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: aws-ebs-csi-driver-2.64.0}
spec:
  name: aws-ebs-csi-driver
  version: 2.64.0
  description: Persistent volumes on Amazon EBS, with a default storage class
  namespace: kube-system
  owner: Kubernetes
  publisher: kubernetes-sigs
  source:
    chart: {repo: "https://kubernetes-sigs.github.io/aws-ebs-csi-driver", name: aws-ebs-csi-driver, version: 2.64.0}
  # Its controller needs AWS permissions, as through `serviceAccountRoleARN`.
  values: {defaultStorageClass: {enabled: true}}
  provides: [storageclass]
  compatibilities: [{clusterVersion: ">=1.17", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: cert-manager-1.21.1}
spec:
  name: cert-manager
  version: 1.21.1
  description: Issues and renews TLS certificates
  namespace: cert-manager
  owner: cert-manager
  publisher: jetstack
  source:
    chart: {repo: "oci://quay.io/jetstack/charts", name: cert-manager, version: v1.21.1}
  values: {crds: {enabled: true}}
  provides: [certificates]
  compatibilities: [{clusterVersion: ">=1.33 <1.37", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: cloudnative-pg-0.29.0}
spec:
  name: cloudnative-pg
  version: 0.29.0
  description: An operator that runs PostgreSQL clusters
  namespace: cnpg-system
  owner: CloudNativePG
  publisher: cloudnative-pg
  source:
    chart: {repo: "https://cloudnative-pg.github.io/charts", name: cloudnative-pg, version: 0.29.0}
  compatibilities: [{clusterVersion: ">=1.29", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: coredns-1.46.2}
spec:
  name: coredns
  version: 1.46.2
  description: The DNS server that resolves the names of Services
  namespace: kube-system
  owner: CoreDNS
  publisher: coredns
  source:
    chart: {repo: "https://coredns.github.io/helm", name: coredns, version: 1.46.2}
  # Pods use it once the value `service.clusterIP` is the kubelets' `clusterDNS`.
  provides: [dns]
  compatibilities: [{clusterVersion: ">=1.10", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: external-dns-1.21.1}
spec:
  name: external-dns
  version: 1.21.1
  description: Publishes the host names of Services and Ingresses at a DNS provider
  namespace: external-dns
  owner: Kubernetes
  publisher: kubernetes-sigs
  source:
    chart: {repo: "https://kubernetes-sigs.github.io/external-dns", name: external-dns, version: 1.21.1}
  # The provider is AWS unless the value `provider.name` names another.
  values: {policy: upsert-only}
  compatibilities: [{clusterVersion: ">=1.21", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: external-secrets-2.9.0}
spec:
  name: external-secrets
  version: 2.9.0
  description: Fills Secrets from vaults and cloud secret stores
  namespace: external-secrets
  owner: External Secrets Operator
  publisher: external-secrets
  source:
    chart: {repo: "https://charts.external-secrets.io", name: external-secrets, version: 2.9.0}
  compatibilities: [{clusterVersion: ">=1.19", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: flannel-0.28.9}
spec:
  name: flannel
  version: 0.28.9
  description: A simple overlay network for pods
  namespace: kube-flannel
  owner: Flannel
  publisher: flannel-io
  source:
    chart: {repo: "https://flannel-io.github.io/flannel", name: flannel, version: v0.28.9}
  # Set the value `podCidr` if the cluster's pod network is not 10.244.0.0/16.
  provides: [cni]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: fluent-bit-0.58.1}
spec:
  name: fluent-bit
  version: 0.58.1
  description: Collects each node's container logs and forwards them
  namespace: logging
  owner: Fluent
  publisher: fluent
  source:
    chart: {repo: "oci://ghcr.io/fluent/helm-charts", name: fluent-bit, version: 0.58.1}
  provides: [logging]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: gateway-api-1.6.1}
spec:
  name: gateway-api
  version: 1.6.1
  description: The CRDs of the Gateway API's standard channel
  namespace: kube-system
  owner: Kubernetes
  publisher: kubernetes-sigs
  source:
    git: {url: "https://github.com/kubernetes-sigs/gateway-api", ref: v1.6.1}
    manifests: {path: config/crd/standard}
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: istio-base-1.30.3}
spec:
  name: istio-base
  version: 1.30.3
  description: The CRDs that all of Istio's parts share
  namespace: istio-system
  owner: Istio
  publisher: istio
  source:
    chart: {repo: "https://istio-release.storage.googleapis.com/charts", name: base, version: 1.30.3}
  compatibilities: [{clusterVersion: ">=1.32 <1.37", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: istiod-1.30.3}
spec:
  name: istiod
  version: 1.30.3
  description: The control plane of the Istio service mesh
  namespace: istio-system
  owner: Istio
  publisher: istio
  source:
    chart: {repo: "https://istio-release.storage.googleapis.com/charts", name: istiod, version: 1.30.3}
  provides: [servicemesh]
  requires: [{name: istio-base, version: ">=1.30"}]
  compatibilities: [{clusterVersion: ">=1.32 <1.37", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: keda-2.20.2}
spec:
  name: keda
  version: 2.20.2
  description: Scales workloads by queues, schedules and other outside events
  namespace: keda
  owner: KEDA
  publisher: kedacore
  source:
    chart: {repo: "https://kedacore.github.io/charts", name: keda, version: 2.20.2}
  compatibilities: [{clusterVersion: ">=1.23", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: kube-prometheus-stack-88.5.3}
spec:
  name: kube-prometheus-stack
  version: 88.5.3
  description: Prometheus with its operator, Alertmanager, Grafana and rules for Kubernetes
  namespace: monitoring
  owner: Prometheus community
  publisher: prometheus-community
  source:
    chart: {repo: "oci://ghcr.io/prometheus-community/charts", name: kube-prometheus-stack, version: 88.5.3}
  provides: [prometheus]
  compatibilities: [{clusterVersion: ">=1.25", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: kyverno-3.6.4}
spec:
  name: kyverno
  version: 3.6.4
  description: Checks and changes objects by policies as they are admitted
  namespace: kyverno
  owner: Kyverno
  publisher: kyverno
  source:
    chart: {repo: "https://kyverno.github.io/kyverno", name: kyverno, version: 3.6.4}
  compatibilities: [{clusterVersion: ">=1.25", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: local-path-provisioner-0.0.37}
spec:
  name: local-path-provisioner
  version: 0.0.37
  description: Persistent volumes in folders on each node's own disk
  namespace: local-path-storage
  owner: Rancher
  publisher: rancher
  source:
    git: {url: "https://github.com/rancher/local-path-provisioner.git", ref: v0.0.37}
    chart: {path: deploy/chart/local-path-provisioner}
  # The value `storageClass.defaultClass` makes its class the default.
  provides: [storageclass]
  compatibilities: [{clusterVersion: ">=1.12", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: metallb-0.16.1}
spec:
  name: metallb
  version: 0.16.1
  description: Addresses for LoadBalancer Services on clusters outside a cloud
  namespace: metallb-system
  owner: MetalLB
  publisher: metallb
  source:
    chart: {repo: "https://metallb.github.io/metallb", name: metallb, version: 0.16.1}
  # It hands out addresses once there is an IPAddressPool.
  provides: [loadbalancer]
  architectures: [amd64, arm, arm64, ppc64le, s390x]
  compatibilities: [{clusterVersion: ">=1.19", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: metrics-server-3.13.1}
spec:
  name: metrics-server
  version: 3.13.1
  description: CPU and memory figures for autoscalers and kubectl top
  namespace: kube-system
  owner: Kubernetes
  publisher: kubernetes-sigs
  source:
    chart: {repo: "https://kubernetes-sigs.github.io/metrics-server", name: metrics-server, version: 3.13.1}
  provides: [metrics]
  compatibilities: [{clusterVersion: ">=1.31", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: prometheus-adapter-5.3.0}
spec:
  name: prometheus-adapter
  version: 5.3.0
  description: Serves Prometheus queries to autoscalers as custom metrics
  namespace: monitoring
  owner: Prometheus community
  publisher: prometheus-community
  source:
    chart: {repo: "oci://ghcr.io/prometheus-community/charts", name: prometheus-adapter, version: 5.3.0}
  values: {prometheus: {url: "http://kube-prometheus-stack-prometheus.monitoring.svc"}}
  provides: [custommetrics]
  requires: [{name: kube-prometheus-stack}]
  compatibilities: [{clusterVersion: ">=1.21", default: true}]
---
apiVersion: fitout.dev/v1alpha1
kind: AddonVersion
metadata: {name: traefik-41.3.0}
spec:
  name: traefik
  version: 41.3.0
  description: An ingress controller and reverse proxy
  namespace: traefik
  owner: Traefik Labs
  publisher: traefik
  source:
    chart: {repo: "https://traefik.github.io/charts", name: traefik, version: 41.3.0}
  # Its Service is a LoadBalancer, which a cloud or another add-on has to serve.
  provides: [ingresscontroller]
  requires: [{provides: loadbalancer, optional: true}]
  compatibilities: [{clusterVersion: ">=1.25", default: true}]
