apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ ternary "banner" "no-banner" .Values.banner }}
data:
  hours: {{ .Files.Get "files/hours.txt" | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rendered-with
  annotations:
    helm.sh/resource-policy: keep
data:
  release: {{ toJson .Release | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
  {{- /* On an install, Helm may read discovery before the server lists the chart's new CRD. */}}
  {{- if .Release.IsUpgrade }}
  hasBaskets: {{ .Capabilities.APIVersions.Has "@ID@.test/v1/Basket" | quote }}
  {{- end }}
  hasKettles: {{ .Capabilities.APIVersions.Has "@ID@.test/v1/Kettle" | quote }}
