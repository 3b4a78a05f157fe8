apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: web
          env:
            - name: LOG_LEVEL
              value: debug
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
$patch: delete
