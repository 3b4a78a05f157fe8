# The files are in the worst order: a custom resource comes before its definition, and the
# namespace comes last. One `devloop run` deploys them to an empty cluster.
apiVersion: devloop/v1
kind: Config
metadata:
  name: first-deploy
manifests:
  rawYaml:
    - k8s/menu.yaml
    - k8s/web.yaml
    - k8s/menu-definition.yaml
    - k8s/namespace.yaml
