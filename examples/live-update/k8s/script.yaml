apiVersion: apps/v1
kind: Deployment
metadata:
  name: script
spec:
  replicas: 2
  selector:
    matchLabels: {app: script}
  template:
    metadata:
      labels: {app: script}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: script
          image: live-update-script
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
