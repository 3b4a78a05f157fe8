resources:
  - greeter.yaml
labels:
  - pairs:
      app: greeter
    includeSelectors: true
configMapGenerator:
  - name: settings
    literals:
      - GREETING=Hello
      - LOG_LEVEL=info
