---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addons.fitout.dev
spec:
  group: fitout.dev
  names:
    categories:
    - fitout
    kind: Addon
    listKind: AddonList
    plural: addons
    singular: addon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      priority: 0
      type: string
    - jsonPath: ".status.status"
      name: Status
      priority: 0
      type: string
    - jsonPath: ".status.clusters.total"
      name: Clusters
      priority: 0
      type: integer
    - jsonPath: ".status.clusters.healthy"
      name: Healthy
      priority: 0
      type: integer
    - jsonPath: ".status.clusters.failed"
      name: Failed
      priority: 0
      type: integer
    - jsonPath: ".status.rollout.phase"
      name: Rollout
      priority: 0
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      priority: 0
      type: date
    - jsonPath: ".status.clusters.updated"
      name: Updated
      priority: 1
      type: integer
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An add-on, and the clusters of this namespace that are to have it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              adopt:
                description: Take over the Helm release, or the EKS add-on, of this name.
                type: boolean
              clientRequestToken:
                description: "For `source.eks`: the token of the request that first creates it."
                type: string
              clusterName:
                description: The one Cluster that gets it.
                type: string
              clusterRef:
                description: As `clusterName`, in the form of ACK.
                properties:
                  from:
                    properties:
                      name:
                        description: A Cluster beside the Addon.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - from
                type: object
              clusters:
                description: Which clusters get the add-on, and how it differs between them.
                properties:
                  overrides:
                    description: Each that matches a cluster is applied, in this order.
                    items:
                      properties:
                        enabled:
                          type: boolean
                        patches:
                          description: Applied after the add-on's own.
                          items:
                            description: One entry of `patches`.
                            properties:
                              patch:
                                x-kubernetes-preserve-unknown-fields: true
                              path:
                                type: string
                              target:
                                description: An object matches if it meets every part that is given.
                                properties:
                                  annotationSelector:
                                    description: A selector as `kubectl --selector` takes it.
                                    type: string
                                  group:
                                    description: A regular expression that must match a whole name.
                                    type: string
                                  kind:
                                    description: A regular expression that must match a whole name.
                                    type: string
                                  labelSelector:
                                    description: A selector as `kubectl --selector` takes it.
                                    type: string
                                  name:
                                    description: A regular expression that must match a whole name.
                                    type: string
                                  namespace:
                                    description: A regular expression that must match a whole name.
                                    type: string
                                  version:
                                    description: A regular expression that must match a whole name.
                                    type: string
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of `patch` and `path`
                              rule: has(dyn(self).patch) != has(self.path)
                          type: array
                        selector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                nullable: true
                                type: string
                              type: object
                          type: object
                        values:
                          description: Merged over this override's files.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: Merged over all of the add-on's own values.
                          items:
                            type: string
                          type: array
                        version:
                          description: In place of the version of the catalog entry, or of the chart in a repository.
                          type: string
                      required:
                      - selector
                      type: object
                    type: array
                  prune:
                    description: "On a hub: remove the add-on from a cluster that stops matching."
                    type: boolean
                  rollout:
                    description: How a change spreads over the clusters. Without this, all get it at once.
                    properties:
                      deadline:
                        description: How long a cluster may take to become healthy before it counts as failed.
                        type: string
                      maxConcurrency:
                        description: "How many clusters of a stage change at once: a number, or a percentage that is rounded up."
                        x-kubernetes-int-or-string: true
                      maxFailures:
                        description: "How many clusters may fail: a number, or a percentage of all that is rounded down. Defaults to 0."
                        x-kubernetes-int-or-string: true
                      onFailure:
                        description: What follows more failures than `maxFailures`.
                        enum:
                        - Pause
                        - Rollback
                        type: string
                      soak:
                        description: How long a cluster must stay healthy before it counts as done.
                        x-kubernetes-int-or-string: true
                      stages:
                        description: In order. A cluster is in the first that selects it, and the others come last.
                        items:
                          properties:
                            maxConcurrency:
                              description: In place of the rollout's.
                              x-kubernetes-int-or-string: true
                            name:
                              type: string
                            selector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    nullable: true
                                    type: string
                                  type: object
                              type: object
                            soak:
                              description: In place of the rollout's.
                              x-kubernetes-int-or-string: true
                          required:
                          - selector
                          type: object
                        type: array
                    type: object
                  selector:
                    description: Matches the labels of Cluster documents. Without it, every cluster gets the add-on.
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          nullable: true
                          type: string
                        type: object
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              configRef:
                description: The name of a DeploymentConfig. The one named `default` applies beneath it.
                type: string
              configurationValues:
                description: "`values`, as a JSON or YAML string."
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                description: "On a hub: whether the add-on leaves its clusters with this object."
                pattern: "^(Delete|Retain)$|\\$\\{(cluster|vars)\\."
                type: string
              enabled:
                description: With `false`, the add-on counts as absent.
                type: boolean
              files:
                additionalProperties:
                  description: The first 128 bits of a SHA-256, in hex.
                  nullable: true
                  type: string
                description: "Written by `fitout push`: the digest of each local file or folder that it names."
                type: object
              health:
                description: Rules for when an object is ready, in place of the built-in ones.
                items:
                  description: |-
                    One entry of `health`, for a kind or for one object of it. With neither `ready` nor `skip`, it
                    stands for the built-in rule.
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    ready:
                      description: An expression that is true of a ready object.
                      type: string
                    skip:
                      type: boolean
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of `ready`, `skip`
                    rule: "[has(self.ready), has(self.skip)].exists_one(it, it)"
                maxItems: 100000
                type: array
              hosted:
                description: With `false`, its pods stay on a cluster whose add-ons are otherwise hosted.
                type: boolean
              hubAccess:
                description: "On a hub: its pods get a kubeconfig for the hub, in the Secret `NAME-hub-kubeconfig`."
                type: boolean
              ignoreFields:
                description: Fields that are set on create and then left to others.
                items:
                  description: "One entry of `ignoreFields`: fields of every object, of a kind, or of one object."
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    paths:
                      items:
                        description: "`.spec.replicas`, `.data[\"a.b\"]`, `.spec.containers[name=\"web\"].image` or `.webhooks[*].rules`."
                        type: string
                      type: array
                  required:
                  - paths
                  type: object
                type: array
              name:
                description: The release name. Defaults to `metadata.name`.
                type: string
              namespace:
                description: The install namespace, created if it is missing. Defaults to `metadata.name`.
                type: string
              namespaceMetadata:
                description: Labels and annotations for that namespace, in place before any pod starts.
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      nullable: true
                      type: string
                    type: object
                type: object
              onFailure:
                description: What follows a failed upgrade.
                pattern: "^(Stop|Rollback)$|\\$\\{(cluster|vars)\\."
                type: string
              onImmutableChange:
                description: What to do when a field cannot be changed in place.
                pattern: "^(Fail|Replace)$|\\$\\{(cluster|vars)\\."
                type: string
              patches:
                description: Strategic-merge or JSON patches for what the source renders.
                items:
                  description: One entry of `patches`.
                  properties:
                    patch:
                      x-kubernetes-preserve-unknown-fields: true
                    path:
                      type: string
                    target:
                      description: An object matches if it meets every part that is given.
                      properties:
                        annotationSelector:
                          description: A selector as `kubectl --selector` takes it.
                          type: string
                        group:
                          description: A regular expression that must match a whole name.
                          type: string
                        kind:
                          description: A regular expression that must match a whole name.
                          type: string
                        labelSelector:
                          description: A selector as `kubectl --selector` takes it.
                          type: string
                        name:
                          description: A regular expression that must match a whole name.
                          type: string
                        namespace:
                          description: A regular expression that must match a whole name.
                          type: string
                        version:
                          description: A regular expression that must match a whole name.
                          type: string
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of `patch` and `path`
                    rule: has(dyn(self).patch) != has(self.path)
                maxItems: 100000
                type: array
              pins:
                description: "Written by `fitout push`: what the lock file pins."
                properties:
                  clusters:
                    additionalProperties:
                      nullable: true
                      properties:
                        chartVersion:
                          description: |-
                            A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                            precedence, so `v1.30` equals `1.30.0+k3s1`.
                          type: string
                        commit:
                          type: string
                        digest:
                          description: Of what was fetched.
                          type: string
                        entry:
                          description: Covers the entry's source, values, schema and requirements.
                          type: string
                        request:
                          description: What the files asked for. The pin holds only while they still do.
                          type: string
                        version:
                          description: Of the catalog entry.
                          type: string
                      required:
                      - request
                      - digest
                      type: object
                    type: object
                  default:
                    description: For the clusters that have none of their own.
                    properties:
                      chartVersion:
                        description: |-
                          A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                          precedence, so `v1.30` equals `1.30.0+k3s1`.
                        type: string
                      commit:
                        type: string
                      digest:
                        description: Of what was fetched.
                        type: string
                      entry:
                        description: Covers the entry's source, values, schema and requirements.
                        type: string
                      request:
                        description: What the files asked for. The pin holds only while they still do.
                        type: string
                      version:
                        description: Of the catalog entry.
                        type: string
                    required:
                    - request
                    - digest
                    type: object
                type: object
              podIdentityAssociations:
                description: "For `source.eks`: the IAM role of each service account, through EKS Pod Identity."
                items:
                  description: The IAM role of one of an EKS add-on's service accounts.
                  properties:
                    roleARN:
                      description: The ARN of an IAM role, like `arn:aws:iam::111122223333:role/external-dns`.
                      type: string
                    roleRef:
                      description: A `Role` of ACK's IAM controller, on the target cluster.
                      properties:
                        from:
                          properties:
                            name:
                              type: string
                            namespace:
                              description: Defaults to the add-on's install namespace.
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - from
                      type: object
                    serviceAccount:
                      type: string
                  required:
                  - serviceAccount
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of `roleARN`, `roleRef`
                    rule: "[has(self.roleARN), has(self.roleRef)].exists_one(it, it)"
                maxItems: 100000
                type: array
              provides:
                description: Capabilities that others can require.
                items:
                  type: string
                type: array
              providesAPIs:
                description: Kinds that the add-on registers only once it runs. Each names a kind.
                items:
                  description: "An API as Helm's capabilities name it: `group/version`, or `group/version/Kind`."
                  type: string
                type: array
              requires:
                description: What must all hold before it starts.
                items:
                  description: One entry of `requires`.
                  properties:
                    cluster:
                      description: Facts about the live cluster, all of which must hold.
                      properties:
                        api:
                          description: "An API as Helm's capabilities name it: `group/version`, or `group/version/Kind`."
                          type: string
                        defaultStorageClass:
                          type: boolean
                        version:
                          description: A set of versions such as `>=1.14 <2`, `~1.2`, `1.x` or `1.2 - 1.4 || ^2`.
                          type: string
                      type: object
                    matchExpressions:
                      items:
                        properties:
                          key:
                            type: string
                          operator:
                            pattern: "^(In|NotIn|Exists|DoesNotExist)$|\\$\\{(cluster|vars)\\."
                            type: string
                          values:
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        nullable: true
                        type: string
                      type: object
                    name:
                      description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                      type: string
                    optional:
                      description: Orders without insisting.
                      type: boolean
                    provides:
                      type: string
                    version:
                      description: The range that the matching add-on's version must be in. Not for `cluster`.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of `name`, `provides`, `cluster` and a selector
                    rule: "[has(self.name), has(self.provides), has(self.cluster), has(self.matchLabels) || has(self.matchExpressions)].exists_one(it, it)"
                maxItems: 100000
                type: array
              resolveConflicts:
                description: "For fields that another manager has changed: one mode, or one each for create and update."
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountRoleARN:
                description: The IAM role for its service accounts.
                type: string
              serviceAccountRoleRef:
                description: An ACK Role whose ARN is awaited, in place of `serviceAccountRoleARN`.
                properties:
                  from:
                    properties:
                      name:
                        type: string
                      namespace:
                        description: Defaults to the add-on's install namespace.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - from
                type: object
              source:
                description: Where the objects come from.
                properties:
                  caBundle:
                    description: PEM certificates to trust, beside the system's, when downloading.
                    type: string
                  catalog:
                    description: An `AddonVersion`. Without a `version`, the default for the cluster's Kubernetes version.
                    properties:
                      name:
                        description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                        type: string
                      version:
                        description: An exact version, a range like `>=1.14 <2`, or `latest`.
                        type: string
                    required:
                    - name
                    type: object
                  chart:
                    properties:
                      name:
                        type: string
                      path:
                        description: A chart folder or a packaged chart.
                        type: string
                      repo:
                        description: "`repo` is `https://`, `http://` or `oci://`. `version` is exact or a Helm-style range."
                        type: string
                      version:
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give either `path`, or `repo` with `name` and `version`
                      rule: "[has(self.repo), has(self.name), has(self.version)].all(it, it != has(self.path))"
                  component:
                    description: A component that is built into Fitout.
                    pattern: "^(agent|kube-controller-manager)$|\\$\\{(cluster|vars)\\."
                    type: string
                  eks:
                    description: An add-on that Amazon EKS installs and manages.
                    properties:
                      name:
                        description: Its name in EKS, like `vpc-cni`.
                        type: string
                      version:
                        description: Exact, a range or `latest`. Without it, EKS's default is installed, and then kept.
                        type: string
                    required:
                    - name
                    type: object
                  git:
                    description: With this, the content's `path` is inside the repository.
                    properties:
                      ref:
                        description: A branch, tag or commit. The remote's default branch when absent.
                        type: string
                      url:
                        type: string
                    required:
                    - url
                    type: object
                  kustomize:
                    properties:
                      path:
                        type: string
                    required:
                    - path
                    type: object
                  manifests:
                    properties:
                      inline:
                        type: string
                      path:
                        description: A file, or a folder that is read recursively.
                        type: string
                      sha256:
                        type: string
                      url:
                        description: "`sha256` is 64 lower-case hex digits."
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of `path`, `url`, `inline`
                      rule: "[has(self.path), has(self.url), has(self.inline)].exists_one(it, it)"
                    - message: "`url` and `sha256` go together"
                      rule: has(self.url) == has(self.sha256)
                  secretRef:
                    description: "On a hub: the Secret beside the Addon that holds the login."
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give exactly one of `chart`, `kustomize`, `manifests`, `catalog`, `component`, `eks`
                  rule: "[has(self.chart), has(self.kustomize), has(self.manifests), has(self.catalog), has(self.component), has(self.eks)].exists_one(it, it)"
              suspend:
                description: "On a hub: nothing is applied, repaired or removed."
                type: boolean
              tags:
                additionalProperties:
                  maxLength: 256
                  nullable: true
                  x-kubernetes-int-or-string: true
                description: Up to 50, for finding the add-on. They reach none of its objects.
                maxProperties: 50
                type: object
                x-kubernetes-validations:
                - message: a tag's key has 1 to 128 characters
                  rule: self.all(key, size(key) >= 1 && size(key) <= 128)
              takeOver:
                description: "On a hub: it may take the add-on from the command line, once on each cluster."
                type: boolean
              timeout:
                description: Counted from the add-on's own start, like `90s` or `1h30m`.
                type: string
              values:
                description: Chart values, merged last.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              valuesFiles:
                description: Files of chart values, merged first. They may be encrypted with SOPS.
                items:
                  type: string
                type: array
              valuesFrom:
                description: Values in Secrets and ConfigMaps, merged over the files.
                items:
                  description: One entry of `valuesFrom`.
                  properties:
                    from:
                      description: "Where the object is: on the target `cluster`, or on the `hub`, beside the Addon."
                      pattern: "^(cluster|hub)$|\\$\\{(cluster|vars)\\."
                      type: string
                    key:
                      type: string
                    kind:
                      pattern: "^(Secret|ConfigMap)$|\\$\\{(cluster|vars)\\."
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    optional:
                      type: boolean
                    targetPath:
                      description: Where the key's text goes as one value. Without it, the text is a values file.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: "`namespace` cannot go with `from: hub`: a hub reads only what is beside the Addon"
                    rule: "!(has(self.__namespace__) && has(self.from) && self.from == 'hub')"
                maxItems: 100000
                type: array
              version:
                description: What `requires` compares with. Defaults to the chart's or the catalog entry's.
                type: string
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: keep one of `values` and `configurationValues`
              rule: "!(has(self.values) && has(dyn(self).configurationValues))"
            - message: keep one of `serviceAccountRoleARN` and `serviceAccountRoleRef`
              rule: "!(has(self.serviceAccountRoleARN) && has(self.serviceAccountRoleRef))"
            - message: keep one of `clusterName` and `clusters`
              rule: "!(has(self.clusterName) && has(self.clusters))"
            - message: keep one of `clusterRef` and `clusters`
              rule: "!(has(self.clusterRef) && has(self.clusters))"
            - message: keep one of `clusterName` and `clusterRef`
              rule: "!(has(self.clusterName) && has(self.clusterRef))"
          status:
            default:
              observedGeneration: -1
            properties:
              agentImage:
                description: "For the Addon `fitout-agent`: the image that the hub has for it."
                type: string
              clusters:
                properties:
                  failed:
                    minimum: 0
                    type: integer
                  healthy:
                    description: Healthy, on whichever revision they have been given.
                    minimum: 0
                    type: integer
                  ready:
                    description: Healthy, on the revision that is wanted.
                    minimum: 0
                    type: integer
                  total:
                    description: Those that are to have it, or to lose it.
                    minimum: 0
                    type: integer
                  unreachable:
                    minimum: 0
                    type: integer
                  unselected:
                    minimum: 0
                    type: integer
                  updated:
                    description: Given the revision that is wanted.
                    minimum: 0
                    type: integer
                type: object
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              createdAt:
                type: string
              issues:
                description: The first twenty.
                items:
                  properties:
                    cluster:
                      description: Absent for an issue of the Addon itself.
                      type: string
                    code:
                      description: The first nine are those of Amazon EKS.
                      enum:
                      - AccessDenied
                      - AddonPermissionFailure
                      - AddonSubscriptionNeeded
                      - AdmissionRequestDenied
                      - ClusterUnreachable
                      - ConfigurationConflict
                      - InsufficientNumberOfReplicas
                      - K8sResourceNotFound
                      - UnsupportedAddonModification
                      - DependencyNotReady
                      - CredentialsExpiring
                      - DeletionStuck
                      - FieldContested
                      - HookFailed
                      - HostUnreachable
                      - Interrupted
                      - InternalFailure
                      - InvalidInput
                      - InvalidObject
                      - RenderFailed
                      - ResourceNotReady
                      - WebhookUnavailable
                      type: string
                    hint:
                      type: string
                    message:
                      type: string
                    resources:
                      items:
                        type: string
                      type: array
                  required:
                  - code
                  - message
                  type: object
                type: array
              modifiedAt:
                type: string
              observedGeneration:
                type: integer
              pins:
                description: What its floating sources came to, for all clusters.
                items:
                  properties:
                    chartVersion:
                      description: |-
                        A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                        precedence, so `v1.30` equals `1.30.0+k3s1`.
                      type: string
                    commit:
                      type: string
                    digest:
                      description: Of what was fetched.
                      type: string
                    entry:
                      description: Covers the entry's source, values, schema and requirements.
                      type: string
                    request:
                      description: What the files asked for. The pin holds only while they still do.
                      type: string
                    version:
                      description: Of the catalog entry.
                      type: string
                  required:
                  - request
                  - digest
                  type: object
                type: array
              rollout:
                properties:
                  lastOrder:
                    description: The last `fitout.dev/order` that was carried out.
                    type: string
                  message:
                    type: string
                  phase:
                    enum:
                    - Progressing
                    - Paused
                    - RolledBack
                    - Complete
                    type: string
                  stages:
                    items:
                      description: Each of its clusters is in one count.
                      properties:
                        done:
                          minimum: 0
                          type: integer
                        failed:
                          minimum: 0
                          type: integer
                        hindered:
                          description: Unreachable, suspended, or with no valid revision.
                          minimum: 0
                          type: integer
                        name:
                          type: string
                        pending:
                          minimum: 0
                          type: integer
                        soaking:
                          minimum: 0
                          type: integer
                        underway:
                          minimum: 0
                          type: integer
                      type: object
                    type: array
                type: object
              status:
                description: That of the cluster which is worst off.
                enum:
                - Waiting
                - Creating
                - Active
                - Updating
                - Degraded
                - CreateFailed
                - UpdateFailed
                - Deleting
                - DeleteFailed
                type: string
              unselected:
                description: The first twenty clusters that it no longer selects, and that keep it.
                items:
                  type: string
                type: array
              versions:
                description: The versions that its clusters have.
                items:
                  description: |-
                    A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                    precedence, so `v1.30` equals `1.30.0+k3s1`.
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: an Addon's name has up to 63 lower-case letters, digits and `-`, with a letter or digit at each end
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonversions.fitout.dev
spec:
  group: fitout.dev
  names:
    categories:
    - fitout
    kind: AddonVersion
    listKind: AddonVersionList
    plural: addonversions
    singular: addonversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.name"
      name: Addon
      priority: 0
      type: string
    - jsonPath: ".spec.version"
      name: Version
      priority: 0
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One version of an add-on in this namespace's catalog.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One version of an add-on, as a catalog offers it.
            properties:
              architectures:
                description: The processors that it runs on. Without any, it runs on all.
                items:
                  description: A processor, as the label `kubernetes.io/arch` names it.
                  type: string
                type: array
              compatibilities:
                description: The Kubernetes versions that it supports. Without any, it supports all.
                items:
                  properties:
                    clusterVersion:
                      description: A minor version like `"1.33"`, or a range of them.
                      type: string
                    default:
                      description: Whether an Addon that names no version gets this one there.
                      type: boolean
                  required:
                  - clusterVersion
                  type: object
                type: array
              configurationSchema:
                description: A JSON Schema for the Addon's values, in place or as a string.
                x-kubernetes-preserve-unknown-fields: true
              description:
                description: What it is for, in one line.
                type: string
              files:
                additionalProperties:
                  description: The first 128 bits of a SHA-256, in hex.
                  nullable: true
                  type: string
                description: "Written by `fitout push`: the digest of the local file or folder that it names."
                type: object
              marketplaceInformation:
                description: Where the add-on is sold.
                properties:
                  productID:
                    type: string
                  productURL:
                    type: string
                type: object
              name:
                description: What `source.catalog.name` says to get it.
                type: string
              namespace:
                description: Where it is installed, unless the Addon says otherwise.
                type: string
              owner:
                description: Who answers for the entry.
                type: string
              provides:
                description: Capabilities that others can require.
                items:
                  type: string
                type: array
              providesAPIs:
                description: Kinds that it registers only once it runs, as `group/version/Kind`.
                items:
                  description: "An API as Helm's capabilities name it: `group/version`, or `group/version/Kind`."
                  type: string
                type: array
              publisher:
                description: Who makes the software.
                type: string
              requires:
                description: What must hold before it starts, beside what the Addon requires.
                items:
                  description: One entry of `requires`.
                  properties:
                    cluster:
                      description: Facts about the live cluster, all of which must hold.
                      properties:
                        api:
                          description: "An API as Helm's capabilities name it: `group/version`, or `group/version/Kind`."
                          type: string
                        defaultStorageClass:
                          type: boolean
                        version:
                          description: A set of versions such as `>=1.14 <2`, `~1.2`, `1.x` or `1.2 - 1.4 || ^2`.
                          type: string
                      type: object
                    matchExpressions:
                      items:
                        properties:
                          key:
                            type: string
                          operator:
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            type: string
                          values:
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        nullable: true
                        type: string
                      type: object
                    name:
                      description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                      type: string
                    optional:
                      description: Orders without insisting.
                      type: boolean
                    provides:
                      type: string
                    version:
                      description: The range that the matching add-on's version must be in. Not for `cluster`.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of `name`, `provides`, `cluster` and a selector
                    rule: "[has(self.name), has(self.provides), has(self.cluster), has(self.matchLabels) || has(self.matchExpressions)].exists_one(it, it)"
                maxItems: 100000
                type: array
              source:
                description: Where the objects come from.
                properties:
                  caBundle:
                    description: PEM certificates to trust, beside the system's, when downloading.
                    type: string
                  catalog:
                    description: An `AddonVersion`. Without a `version`, the default for the cluster's Kubernetes version.
                    properties:
                      name:
                        description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                        type: string
                      version:
                        description: An exact version, a range like `>=1.14 <2`, or `latest`.
                        type: string
                    required:
                    - name
                    type: object
                  chart:
                    properties:
                      name:
                        type: string
                      path:
                        description: A chart folder or a packaged chart.
                        type: string
                      repo:
                        description: "`repo` is `https://`, `http://` or `oci://`. `version` is exact or a Helm-style range."
                        type: string
                      version:
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give either `path`, or `repo` with `name` and `version`
                      rule: "[has(self.repo), has(self.name), has(self.version)].all(it, it != has(self.path))"
                  component:
                    description: A component that is built into Fitout.
                    enum:
                    - agent
                    - kube-controller-manager
                    type: string
                  eks:
                    description: An add-on that Amazon EKS installs and manages.
                    properties:
                      name:
                        description: Its name in EKS, like `vpc-cni`.
                        type: string
                      version:
                        description: Exact, a range or `latest`. Without it, EKS's default is installed, and then kept.
                        type: string
                    required:
                    - name
                    type: object
                  git:
                    description: With this, the content's `path` is inside the repository.
                    properties:
                      ref:
                        description: A branch, tag or commit. The remote's default branch when absent.
                        type: string
                      url:
                        type: string
                    required:
                    - url
                    type: object
                  kustomize:
                    properties:
                      path:
                        type: string
                    required:
                    - path
                    type: object
                  manifests:
                    properties:
                      inline:
                        type: string
                      path:
                        description: A file, or a folder that is read recursively.
                        type: string
                      sha256:
                        type: string
                      url:
                        description: "`sha256` is 64 lower-case hex digits."
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of `path`, `url`, `inline`
                      rule: "[has(self.path), has(self.url), has(self.inline)].exists_one(it, it)"
                    - message: "`url` and `sha256` go together"
                      rule: has(self.url) == has(self.sha256)
                  secretRef:
                    description: "On a hub: the Secret beside the Addon that holds the login."
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give exactly one of `chart`, `kustomize`, `manifests`, `component`
                  rule: "[has(self.chart), has(self.kustomize), has(self.manifests), has(self.component)].exists_one(it, it)"
                - message: an entry's source cannot be another catalog entry
                  rule: "!has(self.catalog)"
                - message: an entry's source cannot be an EKS add-on
                  rule: "!has(self.eks)"
              values:
                description: Merged beneath the Addon's values.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              version:
                description: |-
                  A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                  precedence, so `v1.30` equals `1.30.0+k3s1`.
                type: string
            required:
            - name
            - version
            - source
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.fitout.dev
spec:
  group: fitout.dev
  names:
    categories:
    - fitout
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      priority: 0
      type: string
    - jsonPath: ".status.version"
      name: Version
      priority: 0
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      priority: 0
      type: date
    - jsonPath: ".status.heldBy.identity"
      name: Held-By
      priority: 1
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster that this namespace's Addons may select.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One cluster that the folder serves.
            nullable: true
            properties:
              agent:
                description: "On a hub: it is not reached by a kubeconfig, but has an agent that dials out."
                properties:
                  accepted:
                    description: The fingerprint of the one agent that gets the cluster's work. Removing it revokes that agent.
                    type: string
                  heartbeat:
                    description: How often the agent says that it is there. Defaults to `10s`.
                    type: string
                type: object
              configRef:
                description: A DeploymentConfig for all its add-ons, above `default` and beneath their own.
                type: string
              context:
                description: The kubeconfig context that reaches it. With `--cluster`, no other is used.
                type: string
              eks:
                description: Where it is in Amazon EKS. That reaches it too, unless a context or a kubeconfig is named.
                properties:
                  credentialsSecretRef:
                    description: "On a hub: the Secret beside the Cluster that holds an access key."
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  name:
                    description: Its name in EKS.
                    type: string
                  ref:
                    description: "On a hub: a Cluster of ACK's EKS controller, beside this one."
                    properties:
                      from:
                        properties:
                          name:
                            description: A Cluster beside the Addon.
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - from
                    type: object
                  region:
                    description: On the command line it defaults to that of the AWS configuration.
                    type: string
                  roleARN:
                    description: A role to assume. On a hub, its operator must have listed it for the namespace.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give exactly one of `name`, `ref`
                  rule: "[has(self.name), has(self.ref)].exists_one(it, it)"
              kubeconfigSecretRef:
                description: "On a hub: the Secret beside it that holds its kubeconfig. Defaults to `NAME-kubeconfig`."
                properties:
                  key:
                    description: Defaults to `value`, `kubeconfig` or the only key.
                    type: string
                  name:
                    type: string
                required:
                - name
                type: object
              server:
                description: Its API server's address in the kubeconfigs that Fitout issues, if pods reach it by another than Fitout does.
                type: string
              suspend:
                description: "On a hub: nothing is applied, repaired or removed there."
                type: boolean
              vars:
                additionalProperties:
                  multipleOf: 1
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                description: What `${vars.NAME}` stands for on this cluster.
                type: object
            type: object
            x-kubernetes-validations:
            - message: keep one of `agent` and `kubeconfigSecretRef`
              rule: "!(has(self.agent) && has(self.kubeconfigSecretRef))"
            - message: keep one of `agent` and `eks`
              rule: "!(has(self.agent) && has(self.eks))"
          status:
            default:
              observedGeneration: -1
            properties:
              agent:
                properties:
                  namespace:
                    description: The hub's namespace for this cluster, which is all that its agent may read.
                    type: string
                  request:
                    description: The fingerprint of an agent that waits to be accepted.
                    type: string
                  version:
                    description: The version of Fitout that it runs.
                    type: string
                type: object
              architectures:
                items:
                  description: A processor, as the label `kubernetes.io/arch` names it.
                  type: string
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              heldBy:
                description: The one process that may work on it.
                properties:
                  identity:
                    type: string
                  lease:
                    description: The name of its shard's Lease, in the hub's namespace.
                    type: string
                required:
                - lease
                - identity
                type: object
              id:
                description: The UID of its `kube-system` namespace, by which it is known.
                type: string
              observedGeneration:
                type: integer
              version:
                description: |-
                  A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                  precedence, so `v1.30` equals `1.30.0+k3s1`.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymentconfigs.fitout.dev
spec:
  group: fitout.dev
  names:
    categories:
    - fitout
    kind: DeploymentConfig
    listKind: DeploymentConfigList
    plural: deploymentconfigs
    singular: deploymentconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Settings for every pod of the add-ons that use it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Settings that are applied to every pod template after rendering.
            nullable: true
            properties:
              imageOverrides:
                additionalProperties:
                  nullable: true
                  type: string
                description: Images to use in place of others, by name. One without a tag or digest keeps those of the original.
                type: object
              imagePullPolicy:
                description: The pull policy of every container.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecret:
                description: A Secret that every pod pulls with. It is copied to each namespace that needs it.
                x-kubernetes-preserve-unknown-fields: true
              installNamespace:
                description: The namespace to install in, in place of the add-on's own.
                type: string
              nodeSelector:
                additionalProperties:
                  nullable: true
                  type: string
                description: Node labels that pods must run on, added to their own. DaemonSets are skipped.
                type: object
              nodeSelectorOnDaemonSets:
                description: Give DaemonSets the `nodeSelector` too.
                type: boolean
              proxy:
                description: The HTTP proxy of every container.
                properties:
                  caBundle:
                    description: "Certificates to trust besides the system's: PEM, plain or in base64."
                    type: string
                  httpProxy:
                    description: The proxy for HTTP, such as `http://proxy.example.com:3128`. An empty string means none.
                    type: string
                  httpsProxy:
                    description: The proxy for HTTPS. An empty string means none.
                    type: string
                  noProxy:
                    description: |-
                      Hosts, domains and address ranges to reach directly, with commas between them. Include `.svc` and
                      the range of the cluster's Services.
                    type: string
                type: object
              registries:
                description: Mirrors to pull images from. The most specific `source` wins.
                items:
                  description: Images beneath `source` are pulled from beneath `mirror`.
                  properties:
                    mirror:
                      description: What takes the place of `source`, such as `registry.example.com/quay`.
                      type: string
                    source:
                      description: |-
                        A registry, with as many whole path segments as wanted. `*` is any, which becomes part of the path.
                        Without a source, every image keeps only its last segment.
                      type: string
                  required:
                  - mirror
                  type: object
                type: array
              resources:
                description: Requests and limits in place of the containers' own.
                x-kubernetes-preserve-unknown-fields: true
              tolerations:
                description: Taints that pods tolerate, besides their own.
                items:
                  description: A toleration, as in a pod.
                  properties:
                    effect:
                      description: The taint's effect. Leave it out for any.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      - ""
                      type: string
                    key:
                      description: "The taint's key. Leave it out, with `operator: Exists`, to tolerate every taint."
                      type: string
                    operator:
                      description: Whether the taint must have `value` (the default), or may have any.
                      enum:
                      - Equal
                      - Exists
                      - ""
                      type: string
                    tolerationSeconds:
                      description: How long a pod stays on a node after it gets a `NoExecute` taint.
                      x-kubernetes-int-or-string: true
                    value:
                      description: The taint's value.
                      type: string
                  type: object
                type: array
              vars:
                additionalProperties:
                  multipleOf: 1
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                description: What `${vars.NAME}` stands for in an Addon, unless its Cluster says otherwise.
                type: object
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installations.fitout.dev
spec:
  group: fitout.dev
  names:
    categories:
    - fitout
    kind: Installation
    listKind: InstallationList
    plural: installations
    singular: installation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.addon"
      name: Addon
      priority: 0
      type: string
    - jsonPath: ".spec.cluster"
      name: Cluster
      priority: 0
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      priority: 0
      type: string
    - jsonPath: ".status.status"
      name: Status
      priority: 0
      type: string
    - jsonPath: ".status.version"
      name: Version
      priority: 0
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      priority: 0
      type: date
    - jsonPath: ".status.revision"
      name: Revision
      priority: 1
      type: integer
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One add-on on one cluster. Only the hub writes it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where one cluster stands in its add-on's rollouts. These are all of a rollout's state.
            properties:
              addon:
                description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              assignedAt:
                type: string
              cluster:
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              clusterUID:
                description: A Cluster that is made anew under the same name inherits no goal.
                type: string
              excused:
                description: Resuming has told the rollout to go on without this cluster, until it takes a revision.
                type: boolean
              goal:
                description: What the cluster is to have now. Absent until its first turn.
                type: string
              previous:
                description: "What undoing the last completed rollout returns to: `stable` if that missed it, and nothing once undone."
                type: string
              rejected:
                description: What was rolled back, and is not tried again unless the rollout is resumed.
                type: string
              round:
                description: Counts the add-on's completed rollouts, up to the last that was meant for this cluster.
                minimum: 0
                type: integer
              stable:
                description: The revision of the last rollout that was completed, which a rollback returns to.
                type: string
              suspend:
                description: "Hands off: nothing is applied, repaired or removed."
                type: boolean
              takeOver:
                description: Its first apply may take it from the command line.
                type: boolean
              unselected:
                description: The Addon no longer selects the cluster, which keeps what it has.
                type: boolean
            required:
            - addon
            - cluster
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              catalog:
                description: The entry that an add-on came from.
                properties:
                  marketplaceInformation:
                    description: Where the add-on is sold.
                    properties:
                      productID:
                        type: string
                      productURL:
                        type: string
                    type: object
                  name:
                    description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                    type: string
                  owner:
                    description: Who answers for the entry.
                    type: string
                  publisher:
                    description: Who makes the software.
                    type: string
                  version:
                    description: |-
                      A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                      precedence, so `v1.30` equals `1.30.0+k3s1`.
                    type: string
                required:
                - name
                - version
                type: object
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              createdAt:
                type: string
              eks:
                description: An add-on in Amazon EKS.
                properties:
                  account:
                    type: string
                  arn:
                    type: string
                  cluster:
                    type: string
                  name:
                    type: string
                  region:
                    type: string
                  status:
                    description: As EKS has it. Absent if EKS could not be asked.
                    enum:
                    - Waiting
                    - Creating
                    - Active
                    - Updating
                    - Degraded
                    - CreateFailed
                    - UpdateFailed
                    - Deleting
                    - DeleteFailed
                    type: string
                required:
                - name
                - cluster
                type: object
              givenUp:
                description: The add-on's own `onFailure` has undone the goal, which is therefore not tried again.
                type: boolean
              goal:
                description: The goal that `progress` is about.
                type: string
              hostingCluster:
                description: The Cluster that its pods are on, if that is another.
                type: string
              issues:
                items:
                  properties:
                    code:
                      description: The first nine are those of Amazon EKS.
                      enum:
                      - AccessDenied
                      - AddonPermissionFailure
                      - AddonSubscriptionNeeded
                      - AdmissionRequestDenied
                      - ClusterUnreachable
                      - ConfigurationConflict
                      - InsufficientNumberOfReplicas
                      - K8sResourceNotFound
                      - UnsupportedAddonModification
                      - DependencyNotReady
                      - CredentialsExpiring
                      - DeletionStuck
                      - FieldContested
                      - HookFailed
                      - HostUnreachable
                      - Interrupted
                      - InternalFailure
                      - InvalidInput
                      - InvalidObject
                      - RenderFailed
                      - ResourceNotReady
                      - WebhookUnavailable
                      type: string
                    hint:
                      type: string
                    message:
                      type: string
                    resources:
                      items:
                        type: string
                      type: array
                  required:
                  - code
                  - message
                  type: object
                type: array
              modifiedAt:
                type: string
              namespace:
                type: string
              needs:
                description: The add-ons that it needs on this cluster.
                items:
                  properties:
                    inferred:
                      type: boolean
                    name:
                      description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                      type: string
                    reason:
                      type: string
                  required:
                  - name
                  - reason
                  - inferred
                  type: object
                type: array
              observedGeneration:
                type: integer
              owned:
                description: Whether the hub has ever owned the add-on there.
                type: boolean
              progress:
                enum:
                - Underway
                - Reached
                - Failed
                type: string
              reachedAt:
                description: Since when `progress` has been `Reached` without a break.
                type: string
              revision:
                description: The number in the cluster's own record, as `fitout history` has it.
                minimum: 0
                type: integer
              source:
                type: string
              status:
                enum:
                - Waiting
                - Creating
                - Active
                - Updating
                - Degraded
                - CreateFailed
                - UpdateFailed
                - Deleting
                - DeleteFailed
                type: string
              tags:
                additionalProperties:
                  nullable: true
                  type: string
                type: object
              timing:
                description: Where the time went in its last run, repairs aside.
                properties:
                  after:
                    description: The add-on that it waited for last.
                    type: string
                  began:
                    description: The start of the run, from which the other times count.
                    type: string
                  endedMillis:
                    description: Absent while it lasts, and if the run was killed.
                    minimum: 0
                    type: integer
                  marks:
                    description: Before the first it waits.
                    items:
                      description: An activity lasts until the next begins.
                      properties:
                        activity:
                          enum:
                          - Waiting
                          - Rendering
                          - TurningReady
                          - Applying
                          type: string
                        atMillis:
                          minimum: 0
                          type: integer
                      required:
                      - activity
                      - atMillis
                      type: object
                    type: array
                required:
                - began
                - marks
                type: object
              version:
                description: |-
                  A version such as `1.2.3`, `v1.30` or `2024.01.05`. It prints as it was written, and compares by
                  precedence, so `v1.30` equals `1.30.0+k3s1`.
                type: string
              waitingFor:
                description: Those of them that keep it from starting.
                items:
                  description: "`metadata.name`: a DNS label, so that it can name a namespace, a release and a label value."
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: ".spec.addon"
    - jsonPath: ".spec.cluster"
    served: true
    storage: true
    subresources:
      status: {}
