apiVersion: devloop/v1
kind: Config
metadata:
  name: shop
manifests:
  flux:
    - file: clusters/staging/shop.yaml
      # Needed only because this folder is not the top of its git repository.
      root: .
      patches: [local/patches.yaml]
profiles:
  # Exactly what Flux deploys, for the diff in CI.
  - name: staging
    patches:
      - op: remove
        path: /manifests/flux/0/patches
