apiVersion: devloop/v1
kind: Config
metadata:
  name: greeter
manifests:
  kustomize:
    paths: [overlays/dev]
profiles:
  - name: production
    manifests:
      kustomize:
        paths: [overlays/production]
