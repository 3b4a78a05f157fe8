{{- range $name, $hook := .Values.hooks }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $hook.events | quote }}
    {{- with $hook.weight }}
    helm.sh/hook-weight: {{ quote . }}
    {{- end }}
    {{- with $hook.policy }}
    helm.sh/hook-delete-policy: {{ quote . }}
    {{- end }}
data:
  revision: {{ $.Release.Revision | quote }}
{{- end }}
