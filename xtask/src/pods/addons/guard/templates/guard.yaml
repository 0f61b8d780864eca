{{- $host := printf "guard.%s.svc" .Release.Namespace }}
{{- $certificate := genSelfSignedCert $host nil (list $host) 2 }}
apiVersion: v1
kind: Secret
metadata: {name: guard}
type: kubernetes.io/tls
data:
  tls.crt: {{ $certificate.Cert | b64enc }}
  tls.key: {{ $certificate.Key | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard}
spec:
  selector: {matchLabels: {app: guard}}
  template:
    metadata: {labels: {app: guard}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: webhook
          image: fitout.test/guard:local
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 8443, path: /healthz}
            periodSeconds: 2
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: guard}}]
---
apiVersion: v1
kind: Service
metadata: {name: guard}
spec:
  selector: {app: guard}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: guard}
webhooks:
  - name: guard.fitout.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {name: guard, namespace: {{ .Release.Namespace }}}
      caBundle: {{ $certificate.Cert | b64enc }}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
    matchConditions:
      - {name: not-the-root-certificate, expression: "request.name != 'kube-root-ca.crt'"}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
