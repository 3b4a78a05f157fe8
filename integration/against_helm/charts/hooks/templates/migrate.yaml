apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      schedulerName: none
      containers:
        - {name: main, image: registry.invalid/migrate:1}
