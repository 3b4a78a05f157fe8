apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: greeter
      spec:
        template:
          spec:
            containers:
              - name: greeter
                volumeMounts:
                  - name: cache
                    mountPath: /var/cache/nginx
            volumes:
              - name: cache
                emptyDir: {}
