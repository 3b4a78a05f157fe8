resources:
  - ../../base
components:
  - ../../components/cache
replicas:
  - name: greeter
    count: 3
images:
  - name: nginx
    newTag: 1.27-alpine
