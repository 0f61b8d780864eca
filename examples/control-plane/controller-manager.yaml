# fitout apply examples/control-plane --cluster shoot --sandbox
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata: {name: kube-controller-manager}
spec:
  source: {component: kube-controller-manager}
  values:
    replicas: 2
    podNetworks: [100.96.0.0/11, "fd00:10::/56"]
    serviceNetworks: [100.64.0.0/13, "fd00:20::/112"]
    config:
      nodeCIDRMaskSize: 24
      horizontalPodAutoscaler: {syncPeriod: 15s}
    controllerWorkers: {garbageCollector: 50}
    managedResourceLabels: {origin: platform}
    # Beside the pods. ca-client and ca-kubelet keep their usual names.
    secrets:
      ca: {name: cluster-ca, certificate: tls.crt, privateKey: tls.key}
      caBundle: {key: ca.crt}
      serviceAccountKey: {name: service-account-key, key: id_rsa}
