apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  interval: 10m
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./apps/shop
  targetNamespace: flux-shop
  commonMetadata:
    labels:
      team: shop
  images:
    - name: nginx
      newTag: 1.27-alpine
  patches:
    - target:
        kind: Deployment
      patch: |-
        - op: add
          path: /spec/revisionHistoryLimit
          value: 3
  postBuild:
    substitute:
      DOMAIN: staging.example.com
      REPLICAS: "2"
    substituteFrom:
      - kind: ConfigMap
        name: cluster-settings
        optional: true
