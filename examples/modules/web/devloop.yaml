apiVersion: devloop/v1
kind: Config
metadata:
  name: web
requires:
  - path: ../store
    activeProfiles:
      - name: guarded
        activatedBy: [production]
manifests:
  kustomize:
    paths: [k8s/base]
portForward:
  - resourceType: service
    resourceName: web
    port: 80
    localPort: 8080
profiles:
  - name: production
    activation:
      - env: STAGE=^production$
    manifests:
      kustomize:
        paths: [k8s/production]
