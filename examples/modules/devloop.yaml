# yaml-language-server: $schema=../../schemas/devloop-v1.json
apiVersion: devloop/v1
kind: Config
metadata:
  name: shop
requires:
  - path: web
manifests:
  rawYaml:
    - tools/limits.yaml
profiles:
  # On by itself in `devloop dev`; `-p -toolbox` switches it off.
  - name: toolbox
    activation:
      - command: dev
    patches:
      - op: add
        path: /manifests/rawYaml/-
        value: tools/toolbox.yaml
