apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  index.html: |
    <h1>{{ .Values.page.title }}</h1>
    <p>{{ .Values.page.text }}</p>
