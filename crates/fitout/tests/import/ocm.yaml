apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dev
  labels: {env: dev, cluster.open-cluster-management.io/clusterset: edge}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 30}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod
  labels: {env: prod, cluster.open-cluster-management.io/clusterset: edge}
spec: {hubAcceptsClient: true}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: lab
  labels: {env: dev}
spec: {hubAcceptsClient: false}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: edge, namespace: fleet}
spec:
  clusterSets: [edge]
  predicates:
    - requiredClusterSelector:
        labelSelector: {matchExpressions: [{key: env, operator: Exists}]}
  decisionStrategy:
    groupStrategy:
      decisionGroups:
        - {groupName: canary, groupClusterSelector: {labelSelector: {matchLabels: {env: dev}}}}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  name: probe
  annotations: {addon.open-cluster-management.io/lifecycle: addon-manager}
spec:
  addOnMeta: {description: Watches the nodes}
  supportedConfigs:
    - {group: addon.open-cluster-management.io, resource: addontemplates, defaultConfig: {name: probe-1}}
    - group: addon.open-cluster-management.io
      resource: addondeploymentconfigs
      defaultConfig: {namespace: fleet, name: default}
  installStrategy:
    type: Placements
    placements:
      - namespace: fleet
        name: edge
        rolloutStrategy:
          type: Progressive
          progressive:
            mandatoryDecisionGroups: [{groupName: canary}]
            maxConcurrency: 25%
            maxFailures: 1
            minSuccessTime: 5m0s
            progressDeadline: None
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnDeploymentConfig
metadata: {name: default, namespace: fleet}
spec:
  agentInstallNamespace: agents
  customizedVariables: [{name: LEVEL, value: info}]
  nodePlacement:
    nodeSelector: {pool: infra}
    tolerations: [{key: infra, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
  registries: [{source: quay.io/team/, mirror: mirror.example.com/team}]
  proxyConfig: {httpsProxy: "http://proxy.example.com:3128", noProxy: .svc}
  resourceRequirements:
    - {containerID: "daemonsets:*:*", resources: {limits: {memory: 64Mi}}}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnTemplate
metadata: {name: probe-1}
spec:
  addonName: probe
  registration: [{type: KubeClient}]
  agentSpec:
    workload:
      manifests:
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: probe, namespace: probes}
          spec:
            selector: {matchLabels: {app: probe}}
            template:
              metadata: {labels: {app: probe}}
              spec:
                containers:
                  - name: main
                    image: quay.io/team/probe:1
                    args:
                      - --cluster={{CLUSTER_NAME}}
                      - --hub={{HUB_KUBECONFIG}}
                      - --level={{LEVEL}}
                      - --text=${vars.x} ${{LEVEL}}
        - apiVersion: rbac.authorization.k8s.io/v1
          kind: ClusterRoleBinding
          metadata: {name: "probe-{{CLUSTER_NAME}}"}
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
          subjects: [{kind: ServiceAccount, name: default, namespace: probes}]
