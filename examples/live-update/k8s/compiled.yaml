apiVersion: apps/v1
kind: Deployment
metadata:
  name: compiled
spec:
  replicas: 1
  selector:
    matchLabels: {app: compiled}
  template:
    metadata:
      labels: {app: compiled}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: compiled
          image: live-update-compiled
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
