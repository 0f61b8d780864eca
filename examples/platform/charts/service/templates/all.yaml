apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
      annotations: {sandbox.fitout.dev/ready-after: "{{ .Values.startUp }}"}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [sleep, infinity]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.serviceType }}
  selector: {app: "{{ .Release.Name }}"}
  ports:
    - port: 80
{{- if .Values.certificate }}
---
apiVersion: certs.example.com/v1
kind: Certificate
metadata:
  name: {{ .Release.Name }}
spec: {host: "{{ .Release.Name }}.example.com"}
{{- end }}
{{- if .Values.password }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $stored }}
{{- end }}
