apiVersion: devloop/v1
kind: Config
metadata:
  name: store
manifests:
  rawYaml:
    - k8s/store.yaml
profiles:
  - name: guarded
    patches:
      - op: add
        path: /manifests/rawYaml/-
        value: k8s/budget.yaml
