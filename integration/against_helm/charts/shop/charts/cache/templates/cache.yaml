apiVersion: v1
kind: ConfigMap
metadata:
  name: cache
  labels:
    team: {{ .Values.global.team }}
data:
  size: {{ .Values.size | quote }}
