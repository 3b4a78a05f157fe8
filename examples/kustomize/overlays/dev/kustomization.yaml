resources:
  - ../../base
configMapGenerator:
  - name: settings
    behavior: merge
    envs: [settings.env]
images:
  - name: nginx
    newTag: alpine
