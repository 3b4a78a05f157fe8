{{- $live := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata:
  name: password
data:
  word: {{ dig "data" "word" (randAlphaNum 16 | b64enc) $live }}
