apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  setting: {{ .Values.setting | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
        sandbox.fitout.dev/ready-after: {{ .Values.readyAfter | quote }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: main
          image: example.invalid/{{ .Chart.Name }}:{{ .Chart.Version }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
