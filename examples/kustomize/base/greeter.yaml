apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  replicas: 1
  template:
    spec:
      containers:
        - name: greeter
          image: nginx
          ports:
            - containerPort: 80
          envFrom:
            - configMapRef:
                name: settings
---
apiVersion: v1
kind: Service
metadata:
  name: greeter
spec:
  ports:
    - port: 80
