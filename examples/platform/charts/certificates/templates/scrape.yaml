{{- if .Capabilities.APIVersions.Has "metrics.example.com/v1/Scrape" }}
apiVersion: metrics.example.com/v1
kind: Scrape
metadata:
  name: issuer
spec: {service: issuer}
{{- end }}
